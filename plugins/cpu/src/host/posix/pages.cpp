#include "plugins/cpu/src/host/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "codegen/src/support/fail.hpp"

namespace giz::cpu {
namespace {

constexpr int writable = PROT_READ | PROT_WRITE, executable = PROT_READ | PROT_EXEC;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;

[[noreturn]] void throw_refused(int error) {
  throw_error(error == ENOMEM || error == EAGAIN ? GpuError::Kind::memory : GpuError::Kind::unavailable,
              "the system refused memory for a kernel's code: {}", std::generic_category().message(error));
}

}  // namespace

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

bool has_room_for(std::size_t bytes) {
  void* const pages = mmap(nullptr, bytes, writable, anonymous, -1, 0);
  return pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

const void* stack_probe() { return nullptr; }

CodePages::CodePages(std::size_t bytes)
    : data_(static_cast<std::byte*>(mmap(nullptr, bytes, writable, anonymous, -1, 0))), bytes_(bytes) {
  if (data_ == MAP_FAILED) throw_refused(errno);
  // `write` splits the mapping. Linux joins the parts again only if it had been written to while it was whole.
  *static_cast<volatile std::byte*>(data_) = {};
  if (mprotect(data_, bytes_, executable) == 0) return;
  const int error = errno;
  munmap(data_, bytes_);
  throw_refused(error);
}

CodePages::~CodePages() { munmap(data_, bytes_); }

void CodePages::write(std::size_t offset, std::string_view code) {
  char* const first = reinterpret_cast<char*>(data_ + offset);
  if (mprotect(first, code.size(), writable) != 0) throw_refused(errno);
  std::memcpy(first, code.data(), code.size());
  if (mprotect(first, code.size(), executable) != 0) throw_refused(errno);
  __builtin___clear_cache(first, first + code.size());
}

// If the system refuses, as it does for locked memory, the pages serve the next `write`.
void CodePages::discard(std::size_t offset, std::size_t bytes) {
#ifdef __APPLE__
  // Its madvise keeps the contents.
  static_cast<void>(mmap(data_ + offset, bytes, PROT_READ, anonymous | MAP_FIXED, -1, 0));
#else
  madvise(data_ + offset, bytes, MADV_DONTNEED);
#endif
}

}  // namespace giz::cpu

#include "plugins/cpu/src/host/pages.hpp"

#include <cstring>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/windows/win32.hpp"

namespace giz::cpu {
namespace {

[[noreturn]] void throw_refused() {
  const std::error_code error = win32::last_error();
  const bool is_memory = error.value() == ERROR_NOT_ENOUGH_MEMORY || error.value() == ERROR_COMMITMENT_LIMIT;
  throw_error(is_memory ? GpuError::Kind::memory : GpuError::Kind::unavailable,
              "the system refused memory for a kernel's code: {}", error.message());
}

}  // namespace

std::size_t page_bytes() {
  SYSTEM_INFO system = {};
  GetSystemInfo(&system);
  return system.dwPageSize;
}

bool has_room_for(std::size_t bytes) {
  void* const pages = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  return pages != nullptr && VirtualFree(pages, 0, MEM_RELEASE) != 0;
}

const void* stack_probe() { return win32::symbol_in(GetModuleHandleW(L"ntdll.dll"), "__chkstk"); }

CodePages::CodePages(std::size_t bytes)
    : data_(static_cast<std::byte*>(VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS))), bytes_(bytes) {
  if (data_ == nullptr) throw_refused();
}

CodePages::~CodePages() {
  static_cast<void>(bytes_);  // Windows knows the size.
  VirtualFree(data_, 0, MEM_RELEASE);
}

void CodePages::write(std::size_t offset, std::string_view code) {
  void* const first = VirtualAlloc(data_ + offset, code.size(), MEM_COMMIT, PAGE_READWRITE);
  if (first == nullptr) throw_refused();
  std::memcpy(first, code.data(), code.size());
  DWORD before = 0;
  if (VirtualProtect(first, code.size(), PAGE_EXECUTE_READ, &before) == 0) throw_refused();
  FlushInstructionCache(GetCurrentProcess(), first, code.size());
}

void CodePages::discard(std::size_t offset, std::size_t bytes) { VirtualFree(data_ + offset, bytes, MEM_DECOMMIT); }

}  // namespace giz::cpu

// Guard pages, which neither the standard library nor Boost puts behind memory.
#include <sys/mman.h>
#include <unistd.h>

#include "codegen/src/support/integers.hpp"
#include "tests/hip/stand_in/runtime.hpp"

namespace giz::hip::stand_in {

std::shared_ptr<std::byte> guarded_memory(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t usable = round_up(bytes, page), whole = usable + 2 * page;
  void* const mapping = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw Refusal{Result::out_of_memory};
  std::byte* const first = static_cast<std::byte*>(mapping) + page;
  mprotect(first, usable, PROT_READ | PROT_WRITE);
  return {first + usable - bytes, [=](std::byte*) { munmap(mapping, whole); }};
}

}  // namespace giz::hip::stand_in

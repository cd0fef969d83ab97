// Guard pages, which neither the standard library nor Boost puts behind memory.
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/windows/win32.hpp"
#include "tests/hip/stand_in/runtime.hpp"

namespace giz::hip::stand_in {

std::shared_ptr<std::byte> guarded_memory(std::size_t bytes) {
  constexpr std::size_t page = 4096;
  const std::size_t usable = round_up(bytes, page);
  const std::shared_ptr<std::byte> whole(
      static_cast<std::byte*>(VirtualAlloc(nullptr, usable + 2 * page, MEM_RESERVE, PAGE_NOACCESS)),
      [](std::byte* pages) { VirtualFree(pages, 0, MEM_RELEASE); });
  if (!whole || (usable > 0 && VirtualAlloc(whole.get() + page, usable, MEM_COMMIT, PAGE_READWRITE) == nullptr))
    throw Refusal{Result::out_of_memory};
  return {whole, whole.get() + page + usable - bytes};
}

}  // namespace giz::hip::stand_in

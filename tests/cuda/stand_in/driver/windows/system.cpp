// What the stand-in needs of the system.
#include "codegen/src/support/windows/win32.hpp"
#include "tests/cuda/stand_in/state.hpp"

namespace giz::stand_in {

std::shared_ptr<std::byte> storage_of(std::size_t bytes) {
  void* const pages = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (pages == nullptr) give(Result::out_of_memory);
  return {static_cast<std::byte*>(pages), [](std::byte* storage) { VirtualFree(storage, 0, MEM_RELEASE); }};
}

std::string driver_path() {
  static const char inside = 0;
  return win32::file_of(win32::module_holding(&inside)).string();
}

std::string blas_path() {
  return std::filesystem::path(driver_path()).replace_filename("libstand_in_cublas.dll").string();
}

}  // namespace giz::stand_in

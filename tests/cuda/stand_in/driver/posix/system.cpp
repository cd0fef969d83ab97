// What the stand-in needs of the system.
#include <dlfcn.h>
#include <sys/mman.h>

#include "tests/cuda/stand_in/state.hpp"

namespace giz::stand_in {

std::shared_ptr<std::byte> storage_of(std::size_t bytes) {
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) give(Result::out_of_memory);
  return {static_cast<std::byte*>(pages), [bytes](std::byte* storage) { munmap(storage, bytes); }};
}

std::string driver_path() {
  static const char inside = 0;
  Dl_info library = {};
  dladdr(&inside, &library);
  return library.dli_fname;
}

std::string blas_path() {
  const std::string driver = driver_path();
  return driver.substr(0, driver.rfind('/')) + "/libstand_in_cublas.so";
}

}  // namespace giz::stand_in

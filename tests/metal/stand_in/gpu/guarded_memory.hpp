// Memory that ends where a forbidden page begins, so that an overrun crashes.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>

#include "codegen/src/support/integers.hpp"
#include "tests/metal/stand_in/runtime/object.hpp"

namespace giz::apple {

class GuardedMemory {
 public:
  explicit GuardedMemory(std::size_t bytes) : bytes_(bytes), mapped_(round_up(bytes, page) + page) {
    void* const start =
        mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(start != MAP_FAILED, "the host has no room for the stand-in's memory");
    start_ = static_cast<std::byte*>(start);
    mprotect(guard(), page, PROT_NONE);
  }
  ~GuardedMemory() { munmap(start_, mapped_); }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  [[nodiscard]] std::span<std::byte> bytes() const { return {guard() - round_up(bytes_, 16), bytes_}; }

 private:
  static constexpr std::size_t page = 4096;
  [[nodiscard]] std::byte* guard() const { return start_ + mapped_ - page; }

  std::size_t bytes_, mapped_;
  std::byte* start_ = nullptr;
};

}  // namespace giz::apple

// Putting object files into this process.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "plugins/cpu/src/jit/llvm_library.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {

struct LinkedKernel {
  KernelEntry* entry = nullptr;
  std::int64_t frame_bytes = 0;
};

/// Any thread may call it.
class Linker {
 public:
  /// The library's code generator for this machine must have been initialised.
  explicit Linker(const LlvmLibrary& library);
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;
  ~Linker();

  /// Throws `compile` if the object is damaged or lacks the symbols. A program that is linked twice shares its code.
  [[nodiscard]] LinkedKernel link(const KernelSymbols& symbols, std::string_view object);
  /// Once for each `link`. The last one frees the code.
  void unlink(const KernelSymbols& symbols);

 private:
  struct Linked {
    LinkedKernel kernel;
    llvm::Tracker* tracker = nullptr;
    int users = 0;
  };

  void check(llvm::Error* error) const;
  void define_library_functions();
  [[nodiscard]] std::uint64_t address_of(const std::string& symbol) const;
  void remove(llvm::Tracker* tracker) const;

  const LlvmLibrary& llvm_;
  llvm::Jit* jit_ = nullptr;
  std::mutex mutex_;
  std::map<std::string, Linked> linked_;
};

}  // namespace giz::cpu

// Turning LLVM IR into an object file.
#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/cpu/src/jit/llvm_library.hpp"

namespace giz::cpu {

/// What code is generated for, in LLVM's words.
struct Processor {
  InstructionSet instruction_set = InstructionSet::x86;
  std::string name, features;

  /// With only the features that every processor of the architecture has.
  [[nodiscard]] static Processor any_of(const Architecture& architecture);
  /// This machine's, with all its features if `architecture` is the best that it runs, and else with only those.
  [[nodiscard]] static Processor of_host(const LlvmLibrary& library, const Architecture& architecture);
};

/// Any number of threads may compile at once.
class ObjectCompiler {
 public:
  /// Throws `unavailable` if the library has no code generator for the processor.
  ObjectCompiler(const LlvmLibrary& library, Processor processor);

  [[nodiscard]] const Processor& processor() const { return processor_; }
  /// Gives an ELF object on every system. Throws `compile`, with LLVM's words, or `memory`.
  [[nodiscard]] std::string compile(std::string_view source);

 private:
  using Machine = llvm::Owned<llvm::Machine>;
  struct Compilation;

  [[nodiscard]] Machine take_machine();
  void parse(Compilation& compilation, std::string_view source) const;
  void optimise(Compilation& compilation) const;
  void generate_code(Compilation& compilation) const;

  const LlvmLibrary& llvm_;
  const Processor processor_;
  llvm::Target* target_ = nullptr;
  std::mutex mutex_;
  std::vector<Machine> idle_machines_;  // Each takes long to set up, and serves one thread at a time.
};

}  // namespace giz::cpu

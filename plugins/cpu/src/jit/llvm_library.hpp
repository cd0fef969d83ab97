// libLLVM's C interface, found at run time. Every call here exists, unchanged, from LLVM 15 on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plugins/cpu/src/architecture.hpp"

namespace giz::cpu {

/// LLVM's objects, which are only ever pointed to, and its constants.
namespace llvm {
struct Buffer;
struct Context;
struct DataLayout;
struct Diagnostic;
struct Error;
struct Machine;
struct Module;
struct PassOptions;
struct Target;

using DiagnosticHandler = void(Diagnostic*, void* data);
using FatalErrorHandler = void(const char* reason);
using AllocationHandler = void(void* data, const char* reason, bool wants_crash_report);

enum class Optimisation : int { usual = 2 };
enum class Relocation : int { position_independent = 2 };
enum class CodeModel : int { small = 3 };
enum class OnFailure : int { return_status = 2 };
enum class FileType : int { object = 1 };
enum class Severity : int { error = 0 };

// X(member, symbol after "LLVM", result, parameters...). A result of type int is 0 on success.
// clang-format off
#define GIZ_LLVM_CALLS(X)                                                                                              \
  X(dispose_message,       DisposeMessage,                        void,         char*)                                 \
  X(error_message,         GetErrorMessage,                       char*,        Error*)                                \
  X(dispose_error_message, DisposeErrorMessage,                   void,         char*)                                 \
  X(host_processor,        GetHostCPUName,                        char*,        void)                                  \
  X(host_features,         GetHostCPUFeatures,                    char*,        void)                                  \
  X(find_target,           GetTargetFromTriple,                   int,          const char*, Target**, char**)         \
  X(create_machine,        CreateTargetMachine,                   Machine*,     Target*, const char*, const char*,     \
                                                                  const char*, Optimisation, Relocation, CodeModel)    \
  X(dispose_machine,       DisposeTargetMachine,                  void,         Machine*)                              \
  X(create_layout,         CreateTargetDataLayout,                DataLayout*,  Machine*)                              \
  X(dispose_layout,        DisposeTargetData,                     void,         DataLayout*)                           \
  X(create_context,        ContextCreate,                         Context*,     void)                                  \
  X(dispose_context,       ContextDispose,                        void,         Context*)                              \
  X(copy_to_buffer,        CreateMemoryBufferWithMemoryRangeCopy, Buffer*,      const char*, std::size_t, const char*) \
  X(buffer_start,          GetBufferStart,                        const char*,  Buffer*)                               \
  X(buffer_size,           GetBufferSize,                         std::size_t,  Buffer*)                               \
  X(dispose_buffer,        DisposeMemoryBuffer,                   void,         Buffer*)                               \
  X(parse,                 ParseIRInContext,                      int,          Context*, Buffer*, Module**, char**)   \
  X(verify,                VerifyModule,                          int,          Module*, OnFailure, char**)            \
  X(set_triple,            SetTarget,                             void,         Module*, const char*)                  \
  X(set_layout,            SetModuleDataLayout,                   void,         Module*, DataLayout*)                  \
  X(create_pass_options,   CreatePassBuilderOptions,              PassOptions*, void)                                  \
  X(dispose_pass_options,  DisposePassBuilderOptions,             void,         PassOptions*)                          \
  X(run_passes,            RunPasses,                             Error*,       Module*, const char*, Machine*,        \
                                                                                PassOptions*)                          \
  X(emit,                  TargetMachineEmitToMemoryBuffer,       int,          Machine*, Module*, FileType, char**,   \
                                                                                Buffer**)                              \
  X(on_diagnostic,         ContextSetDiagnosticHandler,           void,         Context*, DiagnosticHandler*, void*)   \
  X(severity_of,           GetDiagInfoSeverity,                   Severity,     Diagnostic*)                           \
  X(description_of,        GetDiagInfoDescription,                char*,        Diagnostic*)                           \
  X(install_fatal_handler, InstallFatalErrorHandler,              void,         FatalErrorHandler*)                    \
  X(remove_fatal_handler,  ResetFatalErrorHandler,                void,         void)
// clang-format on

struct Calls {
#define GIZ_LLVM_MEMBER(member, symbol, Result, ...) Result (*member)(__VA_ARGS__) = nullptr;
  GIZ_LLVM_CALLS(GIZ_LLVM_MEMBER)
#undef GIZ_LLVM_MEMBER

  /// Only the C++ interface has these, so they are null in a library that exports the C one alone.
  void (*install_allocation_handler)(AllocationHandler*, void* data) = nullptr;
  void (*remove_allocation_handler)() = nullptr;
};

/// Frees an object with the call that goes with it.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;
}  // namespace llvm

/// A libLLVM that is never unloaded.
class LlvmLibrary : public llvm::Calls {
 public:
  /// Throws `unavailable` if the file does not load, or is no libLLVM 15 or later.
  explicit LlvmLibrary(const std::string& file);
  /// One that the process has loaded already, or else the first of `candidates()` that loads.
  [[nodiscard]] static std::optional<LlvmLibrary> find();
  /// The usual names and places, best first.
  [[nodiscard]] static std::vector<std::string> candidates();

  /// "19.1.7", or "15" from a library that tells no more.
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  /// Readies the code generator. Throws `unavailable` if this build lacks it.
  void initialise(InstructionSet instruction_set) const;
  /// Frees a text of LLVM's, which may be null, and gives a copy.
  [[nodiscard]] std::string take(char* message) const;
  /// The same for an error.
  [[nodiscard]] std::string take(llvm::Error* error) const;

 private:
  template <class Function>
  [[nodiscard]] Function* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string version_, path_;
};

}  // namespace giz::cpu

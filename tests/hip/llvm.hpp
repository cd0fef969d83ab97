// The libLLVM that conda-forge's comgr is linked with. The tests use that one, since two such builds clash. On Windows,
// where comgr is a stand-in, it is the installed one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "codegen/src/support/system.hpp"
#include "plugins/common/src/environment.hpp"
#include "plugins/common/src/library.hpp"

namespace giz::hip {

class ComgrsLlvm {
 public:
  struct Context;
  struct Module;

  explicit ComgrsLlvm(const std::filesystem::path& comgr)
      : library_({(on_windows ? folder_in_variable("ProgramFiles").value() / "LLVM" / "bin" / "LLVM-C.dll"
                              : comgr.parent_path() / "libLLVM-19.so")
                      .string()}) {
    if (!library_) throw std::runtime_error(library_.failure());
  }

  /// Calls a function of LLVM's C interface, whose parameters must be of the arguments' types.
  template <class Result = void, class... Arguments>
  Result call(const char* symbol, Arguments... arguments) const {
    VendorCall<Result, Arguments...> function = {symbol};
    if (!library_.bind(function)) throw std::runtime_error(std::string("libLLVM has no ") + symbol);
    return function(arguments...);
  }

  /// The context owns the module. Throws LLVM's words unless its verifier takes the text.
  Module* parse(Context* context, const std::string& text) const {
    struct Buffer;
    auto* const buffer = call<Buffer*>("LLVMCreateMemoryBufferWithMemoryRangeCopy", text.data(), text.size(), "kernel");
    Module* module = nullptr;
    char* message = nullptr;
    constexpr int return_status = 2;
    const bool is_bad = call<int>("LLVMParseIRInContext", context, buffer, &module, &message) != 0 ||
                        call<int>("LLVMVerifyModule", module, return_status, &message) != 0;
    const std::string words = take(message);
    if (is_bad) throw std::runtime_error(words);
    return module;
  }

  /// Frees a text of LLVM's, and gives a copy.
  [[nodiscard]] std::string take(char* message) const {
    std::string words = message != nullptr ? message : "";
    call("LLVMDisposeMessage", message);
    return words;
  }

 private:
  VendorLibrary library_;
};

}  // namespace giz::hip

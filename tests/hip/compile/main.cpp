// compile_for_hip COMGR TARGET FILES...: passes each file of IR through LLVM's verifier and then the plugin's compiler.
// It writes the code object beside it, and prints the processor's milliseconds, a line for each.
#include <ctime>
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>

#include "plugins/hip/src/compiler/comgr.hpp"
#include "tests/hip/llvm.hpp"

int main(int count, char** words) {
  using namespace giz::hip;
  if (count < 4) return 2;
  try {
    const Comgr comgr(words[1]);
    const ComgrsLlvm llvm(words[1]);
    for (std::filesystem::path file : std::span(words + 3, words + count)) {
      std::cerr << file.string() << '\n';  // The last one named is to blame for a crash.
      const std::string source = (std::ostringstream() << std::ifstream(file).rdbuf()).str();
      auto* const context = llvm.call<ComgrsLlvm::Context*>("LLVMContextCreate");
      llvm.parse(context, source);
      llvm.call("LLVMContextDispose", context);

      const std::clock_t start = std::clock();
      const std::string object = comgr.compile(source, words[2]);
      std::cout << (std::clock() - start) * 1000 / CLOCKS_PER_SEC << '\n';
      std::ofstream(file.replace_extension("hsaco"), std::ios::binary) << object;
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

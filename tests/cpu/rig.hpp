// Driving the cpu plugin through the plugin interface, as the core does.
#pragma once

#include <gtest/gtest.h>
#include <giz/kernel.hpp>
#include <giz/plugin.hpp>

#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "codegen/src/ir/module.hpp"
#include "plugins/cpu/src/jit/llvm_library.hpp"
#include "plugins/cpu/src/plugin.hpp"

namespace giz::test {

using Words = std::vector<std::uint32_t>;

struct Destroy {
  void operator()(plugin::Object* object) const { object->destroy(); }
};
template <class T>
using Owned = std::unique_ptr<T, Destroy>;

/// Throws a failure as the GpuError of its kind.
void must(plugin::Status status);
/// The warnings that plugins have logged since the last call.
std::vector<std::string> take_warnings();
/// The path of every libLLVM on this machine.
const std::vector<std::string>& installed_libraries();

struct Opening {
  std::map<std::string, std::string> settings = {};
  std::string arch = {};

  friend void PrintTo(const Opening& opening, std::ostream* out) {
    *out << opening.arch << testing::PrintToString(opening.settings);
  }
};

class Rig {
 public:
  explicit Rig(const Opening& opening = {});

  struct Kernel {
    std::unique_ptr<ir::Module> module;
    ir::Program program;
    Owned<plugin::Kernel> loaded;
  };

  [[nodiscard]] Owned<plugin::Device> open(const Opening& opening);
  [[nodiscard]] std::string source_of(const Program& program);
  [[nodiscard]] std::string image_of(const std::string& source) const;
  /// By the CrossCompiler, with those settings in place of the device's.
  [[nodiscard]] std::string image_for(const Opening& absent, const Program& program);
  /// `image` takes the place of what the compiler gives.
  [[nodiscard]] std::unique_ptr<Kernel> load(const Program& program, const std::string* image = nullptr);
  [[nodiscard]] Owned<plugin::Buffer> wrap(const void* data) const;
  /// The buffers are used in place, and must last until the launch is done.
  void launch(const Kernel& kernel, std::int64_t blocks, List<Words*> buffers, List<std::uint64_t> scalars = {}) const;
  [[nodiscard]] Owned<plugin::Fence> signal() const;
  void sync() const { must(signal()->wait()); }

  /// Whether the program leaves its buffers, which start as given, as the interpreter does.
  testing::AssertionResult agrees(const Program& program, std::int64_t blocks, std::vector<Words> buffers,
                                  List<std::uint64_t> scalars = {});

  cpu::CpuPlugin plugin;
  plugin::DeviceInfo info;
  ir::TargetInfo target;
  Owned<plugin::Device> device;
};

/// The fixture of tests that need the compiler. It skips without a libLLVM.
class WithLlvm : public testing::Test {
 protected:
  void SetUp() override {
    if (installed_libraries().empty()) GTEST_SKIP() << "no libLLVM 15 or later is installed";
  }
};

/// Scrambled words that depend only on the seed.
[[nodiscard]] Words noise(std::size_t count, std::uint32_t seed = 1);
/// y = a * x + y, for the first n. Its arguments are y, x, a and n.
[[nodiscard]] Program saxpy();
/// Its arguments are an i32 for each thread, conformance::random_input_words of input, and an i32.
[[nodiscard]] Program random_program(std::uint32_t seed, int threads);

}  // namespace giz::test

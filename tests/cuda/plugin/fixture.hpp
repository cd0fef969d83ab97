// The cuda plugin on the stand-in driver, reached through the plugin interface.
#pragma once

#include <gtest/gtest.h>
#include <giz/kernel.hpp>

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "codegen/src/ir/module.hpp"
#include "plugins/cuda/src/plugin.hpp"
#include "tests/cuda/raw_kernels.hpp"
#include "tests/cuda/stand_in/control.hpp"

namespace giz::test {

namespace cu = cuda::cu;
using plugin::FailureKind;
using plugin::Region;
using plugin::Status;
using Texts = std::vector<std::string>;

testing::AssertionResult succeeds(Status status);
testing::AssertionResult fails(Status status, FailureKind kind, std::initializer_list<std::string_view> parts);
/// Throws the failure's message, for steps that only set a test up.
void must(Status status);

struct Destroy {
  void operator()(plugin::Object* object) const { object->destroy(); }
};
template <class T>
using Held = std::unique_ptr<T, Destroy>;

/// Calls a function whose last parameter receives a new object.
template <class Owner, class Make, class T, class... Arguments>
Status make(Held<T>& held, Owner& owner, Make function, const Arguments&... arguments) {
  T* made = nullptr;
  const Status status = (owner.*function)(arguments..., made);
  held.reset(made);
  return status;
}

template <class T>
ir::Table<T> table(const std::vector<T>& rows) {
  return {rows.data(), static_cast<std::uint32_t>(rows.size())};
}

class TextSink final : public plugin::Sink {
 public:
  void append(const char* data, std::uint64_t size) noexcept override { text.append(data, size); }
  std::string text;
};

class MapSettings final : public plugin::Settings {
 public:
  [[nodiscard]] const char* get(const char* key) const noexcept override;
  std::map<std::string, std::string> values;
};

/// A launch that owns its arguments.
struct Call {
  plugin::Kernel* kernel = nullptr;
  std::vector<Region> buffers = {};
  std::vector<std::uint64_t> scalars = {};
  std::int64_t blocks = 1;
  std::int32_t threads = 32;
  bool may_start_early = false;

  [[nodiscard]] plugin::Launch launch() const;
};

inline const stand_in::Card a100 = {"Stand-in A100", 80, 108, 166912};

/// Every test starts on a machine with one H100, and must end with no misuse of the driver, leak or warning.
class OnStandIn : public testing::Test {
 protected:
  OnStandIn();
  void TearDown() override;

  Status try_open(int index = 0);
  void open(int index = 0) { must(try_open(index)); }
  /// Closes the device, and opens the first of another machine.
  Status try_open_on(const stand_in::Machine& machine);
  void expect_clean_close();

  template <class E>
  E& extension() {
    return *plugin::query<E>(*device);
  }
  void sync();

  // What these make lasts until the device is closed.
  Region allocate(std::int64_t bytes);
  Region upload(const std::vector<float>& values);
  std::vector<float> download(const Region& region);
  Status try_load_raw(const std::string& ptx, const char* entry, std::int64_t shared_bytes = 0);
  plugin::Kernel* load_raw(const std::string& ptx, const char* entry, std::int64_t shared_bytes = 0);
  plugin::Kernel* load(const Program& program);

  Target public_target() const;

  static Texts warnings;
  cuda::CudaPlugin cuda;
  MapSettings settings;
  plugin::DeviceInfo info;
  ir::TargetInfo target;
  Held<plugin::Device> device;

 private:
  std::list<ir::Module> modules_;
  std::list<ir::Program> programs_;
  std::vector<Held<plugin::Buffer>> buffers_;
  std::vector<Held<plugin::Kernel>> kernels_;
};

}  // namespace giz::test

// The cpu plugin: kernels on the host's own processor.
#pragma once

#include <giz/plugin.hpp>

#include <atomic>
#include <optional>

#include "plugins/cpu/src/jit/llvm_library.hpp"

namespace giz::cpu {

class CpuPlugin final : public plugin::Plugin {
 public:
  explicit CpuPlugin(const plugin::Host& host) : host_(host) {}

  plugin::Status describe(const char* arch, ir::TargetInfo& target) noexcept override;
  plugin::Status print(const ir::Program& program, const ir::TargetInfo& target,
                       plugin::Sink& source) noexcept override;
  [[nodiscard]] const char* source_extension() const noexcept override { return "ll"; }
  plugin::Status count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept override;
  plugin::Status open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                      plugin::Device*& device) noexcept override;
  plugin::Extension* query(const char* /*name*/) noexcept override { return nullptr; }

 private:
  [[nodiscard]] std::optional<LlvmLibrary> load_llvm(const plugin::Settings& settings);

  plugin::Host host_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace giz::cpu

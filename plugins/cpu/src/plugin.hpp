// The cpu plugin: kernels on the host's own processor.
#pragma once

#include <atomic>

#include "plugins/common/src/shipped_plugin.hpp"

namespace giz::cpu {

class CpuPlugin final : public ShippedPlugin {
 public:
  explicit CpuPlugin(const plugin::Host& lent) : ShippedPlugin(lent, "cpu", "ll") {}

 private:
  [[nodiscard]] ir::TargetInfo target_named(std::string_view arch) const override;
  [[nodiscard]] std::string source_of(const ir::Program& program, const ir::TargetInfo& target) const override;
  [[nodiscard]] std::string image_of(std::string_view source, const ir::TargetInfo& target,
                                     const OwnSettings& settings) const override;
  [[nodiscard]] plugin::Device* device_for(const Opening& opening) override;

  void warn_of_interpreting(const Opening& opening);

  std::atomic<bool> has_warned_ = false;
};

}  // namespace giz::cpu

// The check plugin: one device, with a target of its own or another plugin's.
#pragma once

#include "plugins/common/src/shipped_plugin.hpp"

namespace giz::check {

class CheckPlugin final : public ShippedPlugin {
 public:
  explicit CheckPlugin(const plugin::Host& lent) : ShippedPlugin(lent, "check", "ir") {}

 private:
  [[nodiscard]] ir::TargetInfo target_named(std::string_view arch) const override;
  [[nodiscard]] std::string source_of(const ir::Program& program, const ir::TargetInfo& target) const override;
  [[nodiscard]] plugin::Device* device_for(const Opening& opening) override;
};

}  // namespace giz::check

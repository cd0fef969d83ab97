// The metal plugin: printing with no driver, and finding and opening Apple GPUs.
#pragma once

#include <giz/plugin.hpp>

namespace giz::metal {

class MetalPlugin final : public plugin::Plugin {
 public:
  explicit MetalPlugin(const plugin::Host& host) : host_(host) {}

  plugin::Status describe(const char* arch, ir::TargetInfo& target) noexcept override;
  plugin::Status print(const ir::Program& program, const ir::TargetInfo& target,
                       plugin::Sink& source) noexcept override;
  [[nodiscard]] const char* source_extension() const noexcept override { return "metal"; }

  plugin::Status count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept override;
  plugin::Status open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                      plugin::Device*& device) noexcept override;

  plugin::Extension* query(const char* /*name*/) noexcept override { return nullptr; }

 private:
  plugin::Host host_;
};

}  // namespace giz::metal

// The check plugin: one device, with a target of its own or another plugin's.
#pragma once

#include <giz/plugin.hpp>

namespace giz::check {

class CheckPlugin final : public plugin::Plugin {
 public:
  explicit CheckPlugin(const plugin::Host&) {}

  plugin::Status describe(const char* arch, ir::TargetInfo& target) noexcept override;
  plugin::Status print(const ir::Program& program, const ir::TargetInfo& target,
                       plugin::Sink& source) noexcept override;
  [[nodiscard]] const char* source_extension() const noexcept override { return "ir"; }
  plugin::Status count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept override;
  plugin::Status open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                      plugin::Device*& device) noexcept override;
  plugin::Extension* query(const char*) noexcept override { return nullptr; }
};

}  // namespace giz::check

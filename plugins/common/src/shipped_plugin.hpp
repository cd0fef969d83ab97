// The plugin interface, in the terms that our own plugins are written in.
#pragma once

#include <giz/plugin.hpp>

#include <string>
#include <string_view>

#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/settings.hpp"

namespace giz {

/// A plugin answers the private questions with a value or an exception, and this turns those into statuses.
class ShippedPlugin : public plugin::Plugin, private plugin::CrossCompiler {
 public:
  Status describe(const char* arch, ir::TargetInfo& target) noexcept final;
  Status print(const ir::Program& program, const ir::TargetInfo& target, plugin::Sink& source) noexcept final;
  [[nodiscard]] const char* source_extension() const noexcept final { return extension_; }
  Status count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept final;
  Status open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
              plugin::Device*& device) noexcept final;
  plugin::Extension* query(const char* extension) noexcept final;

 protected:
  /// A request to open a device, and the facts about that device that the plugin fills in.
  struct Opening {
    const plugin::OpenRequest& request;
    OwnSettings settings;
    plugin::DeviceInfo& info;
    ir::TargetInfo& target;
  };

  ShippedPlugin(const plugin::Host& host, const char* own_name, const char* extension)
      : host_(host), name_(own_name), extension_(extension) {}
  ~ShippedPlugin() = default;

  [[nodiscard]] const plugin::Host& host() const { return host_; }
  /// A line of the debug log, after the plugin's name.
  void log_debug(std::string_view message) const;

 private:
  Status compile(const plugin::Settings& settings, const ir::TargetInfo& target, plugin::Bytes source,
                 plugin::Sink& image) noexcept final;

  /// An empty `arch` is the usual one.
  [[nodiscard]] virtual ir::TargetInfo target_named(std::string_view arch) const = 0;
  [[nodiscard]] virtual std::string source_of(const ir::Program& program, const ir::TargetInfo& target) const = 0;
  /// With no device. Most drivers take the source itself.
  [[nodiscard]] virtual std::string image_of(std::string_view source, const ir::TargetInfo& /*target*/,
                                             const OwnSettings& /*settings*/) const {
    return std::string(source);
  }
  [[nodiscard]] virtual int number_of_devices(const OwnSettings& /*settings*/) { return 1; }
  [[nodiscard]] virtual plugin::Device* device_for(const Opening& opening) = 0;

  plugin::Host host_;
  const char *name_, *extension_;
};

}  // namespace giz

// The webgpu plugin: printing with no driver, and finding and opening adapters.
#pragma once

#include <sys/types.h>
#include <giz/plugin.hpp>

#include <map>
#include <mutex>
#include <optional>

#include "plugins/webgpu/src/driver/adapters.hpp"
#include "plugins/webgpu/src/options.hpp"

namespace giz::webgpu {

class WebGpuPlugin final : public plugin::Plugin {
 public:
  explicit WebGpuPlugin(const plugin::Host& host) : host_(host) {}

  plugin::Status describe(const char* arch, ir::TargetInfo& target) noexcept override;
  plugin::Status print(const ir::Program& program, const ir::TargetInfo& target,
                       plugin::Sink& source) noexcept override;
  [[nodiscard]] const char* source_extension() const noexcept override { return "wgsl"; }

  plugin::Status count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept override;
  plugin::Status open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                      plugin::Device*& device) noexcept override;

  plugin::Extension* query(const char* /*name*/) noexcept override { return nullptr; }

 private:
  /// At least one, in the order of their indices.
  std::vector<Adapter> adapters(const wgpu::Library& library, const Options& options);

  plugin::Host host_;
  std::mutex mutex_;
  /// By Library::description. Starting the drivers is slow, so it is done once.
  std::map<std::string, std::vector<Adapter>> found_;
  std::optional<pid_t> process_with_drivers_;
};

}  // namespace giz::webgpu

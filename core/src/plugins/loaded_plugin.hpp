// A plugin in this process, and how its answers become ours.
#pragma once

#include <giz/error.hpp>
#include <giz/plugin.hpp>

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "core/src/settings/settings.hpp"

namespace giz::core {

struct DestroyObject {
  void operator()(plugin::Object* object) const { object->destroy(); }
};
/// Something that a plugin made.
template <class T>
using Owned = std::unique_ptr<T, DestroyObject>;

/// The error for a plugin's failure. Its text starts with `context`, if there is one.
[[nodiscard]] GpuError to_error(const plugin::Failure& failure, std::string_view context = {});

/// A text field that a plugin has filled, whether or not it ended it.
template <std::size_t Size>
[[nodiscard]] std::string_view text_of(const char (&field)[Size]) {
  const std::string_view whole(field, Size);
  return whole.substr(0, whole.find('\0'));
}

class TextSink final : public plugin::Sink {
 public:
  void append(const char* data, std::uint64_t size) noexcept override;
  /// All that was appended.
  [[nodiscard]] std::string take();

 private:
  std::string text_;
  bool out_of_memory_ = false;
};

class PluginSettings;

/// Where a plugin comes from.
struct PluginFile {
  std::string name;
  /// For one that is linked in, the program or library that holds it.
  std::filesystem::path path;
  std::optional<plugin::Entry> linked = {};
};

/// It is never unloaded. Its functions throw what the plugin fails with.
class LoadedPlugin {
 public:
  /// The one plugin of that name and file. Throws `unavailable` with the reason if the file cannot be used.
  [[nodiscard]] static LoadedPlugin& load(PluginFile file);
  explicit LoadedPlugin(const PluginFile& file);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Changes when the file is built again.
  [[nodiscard]] const std::string& build() const { return build_; }
  [[nodiscard]] std::string source_extension() const;

  [[nodiscard]] ir::TargetInfo describe(const std::string& arch) const;
  [[nodiscard]] std::string print(const ir::Program& program, const ir::TargetInfo& target) const;
  /// An image for every device of that architecture. It is the source where only a device can compile that.
  [[nodiscard]] std::string cross_compile(const Settings& settings, const ir::TargetInfo& target,
                                          const std::string& source) const;
  [[nodiscard]] int count_devices(const Settings& settings);
  /// Fills in the request's settings, and warns of those that the plugin does not know.
  [[nodiscard]] Owned<plugin::Device> open(const Settings& settings, plugin::OpenRequest request,
                                           plugin::DeviceInfo& info, ir::TargetInfo& target);
  /// Whether its driver was started before a fork, and so cannot be used in this process.
  [[nodiscard]] bool driver_was_inherited() const;

 private:
  static constexpr std::int64_t not_started = -1;
  void refuse_inherited_driver() const;
  [[nodiscard]] int count_devices(const PluginSettings& settings);

  std::string name_, build_;
  plugin::Plugin* plugin_ = nullptr;
  /// The fork generation in which its driver first answered.
  std::atomic<std::int64_t> driver_generation_ = not_started;
  /// A software device has no driver, so a child may open one of its own.
  std::atomic<bool> is_software_ = false;
};

}  // namespace giz::core

// How the core enters a plugin, and what it lends it.
#pragma once

#include <giz/plugin/device.hpp>

#include <cstddef>
#include <cstdint>
#include <exception>

namespace giz::plugin {

/// The core loads plugins of this version alone. It rises with any change that a built plugin would notice.
inline constexpr std::uint32_t interface_version = 2;
/// Rises when a field is added at the end of a struct with a `size`, or a row at the end of a table. The core loads
/// plugins of its own revision and of earlier ones, so a plugin finds every field that it knows.
inline constexpr std::uint32_t interface_revision = 0;

/// GIZLANG_LOG decides which are shown.
enum class LogLevel : std::uint32_t { debug, warning };

/// A buffer parameter in host memory.
struct HostRegion {
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
};

/// One run of a program on the interpreter.
struct Interpretation {
  std::uint32_t size = sizeof(Interpretation);
  std::int32_t subgroup_size = 1;
  std::int64_t blocks = 0;
  const ir::Program* program = nullptr;
  ir::Table<HostRegion> buffers = {};
  ir::Table<std::uint64_t> scalars = {};
};

/// The core's services. They last as long as the process, and any thread may call them.
struct Host {
  std::uint32_t size = sizeof(Host);
  /// Writes one line to the library's log.
  void (*log)(LogLevel level, const char* message) noexcept = nullptr;
  /// Runs a program to its end. An access outside a buffer is a `fault`, and touches nothing.
  Status (*interpret)(const Interpretation& run) noexcept = nullptr;
};

/// A plugin's own settings: "library" is `Options::plugin["NAME.library"]`, else GIZLANG_NAME_LIBRARY, else the
/// settings file's. It lasts only for the call that it is passed to.
class Settings {
 public:
  /// Null when it is not set.
  [[nodiscard]] virtual const char* get(const char* key) const noexcept = 0;

 protected:
  ~Settings() = default;
};

/// Whether a device may be chosen without being named.
enum class DeviceClass : std::uint32_t {
  gpu,       ///< Real hardware: the only class that automatic choice takes.
  software,  ///< A processor, an interpreter, or a driver that imitates a GPU.
};

/// What `open` tells of a device.
struct DeviceInfo {
  std::uint32_t size = sizeof(DeviceInfo);
  DeviceClass device_class = DeviceClass::software;
  /// The model. Devices of one name share their tunings.
  char name[128] = {};
  /// All that decides the machine code besides the program and the target: the versions of the plugin's printer, the
  /// driver and the compiler. Empty keeps the device's kernels out of the disk cache.
  char compiler[256] = {};
  /// Memory that the core leaves to the driver and to other processes.
  std::int64_t reserve_bytes = 0;
  /// The driver and its version, where the plugin knows them.
  char driver[127] = {};
  /// This plugin's code for the architecture has passed `gizgpu check` on real hardware. Otherwise the core checks each
  /// matrix unit and async path on first use, on a second device that it opens with the same request.
  bool is_proven = false;
};

/// Which device to open. All that it points to, but for `borrowed`, lasts only for the call.
struct OpenRequest {
  std::uint32_t size = sizeof(OpenRequest);
  /// Below the count of `count_devices`.
  std::int32_t index = 0;
  const Settings* settings = nullptr;
  /// For a selection that names an architecture: the target to imitate. A device that cannot is `unavailable`.
  const ir::TargetInfo* imitate = nullptr;
  /// The user's own driver object, to be used and never destroyed. A plugin that takes none is `unavailable`.
  void* borrowed = nullptr;
  /// The architectures for which the core holds images of the CrossCompiler's. A device that finds no compiler may open
  /// as one of these, and is then handed the source of any kernel that has no image.
  ir::Table<const char*> bundled = {};
};

/// Makes images with no device, for kernels that are shipped compiled. `Plugin::query` gives it.
class CrossCompiler : public Extension {
 public:
  static constexpr char name[] = "cross_compiler/1";
  /// From what `print` gave for a target of `describe`, an image that every device of that architecture loads.
  /// `unavailable` where the compiler is not installed.
  virtual Status compile(const Settings& settings, const ir::TargetInfo& target, Bytes source,
                         Sink& image) noexcept = 0;

 protected:
  ~CrossCompiler() = default;
};

/// One for each plugin. It is never destroyed, and any thread may call it.
class Plugin {
 public:
  /// An architecture's target, with no driver; "" is the usual one. `unavailable` if it is not this plugin's.
  virtual Status describe(const char* arch, ir::TargetInfo& target) noexcept = 0;
  /// The source of a program that was lowered for `target`, with no driver. That is a target of `describe` or `open`,
  /// less any matrix units and operations that the core has turned off.
  virtual Status print(const ir::Program& program, const ir::TargetInfo& target, Sink& source) noexcept = 0;
  /// The file extension of that source, such as "ptx".
  [[nodiscard]] virtual const char* source_extension() const noexcept = 0;

  /// At least 1. With no driver or no device, `unavailable` with the reason and the remedy: automatic choice passes
  /// over that quietly, and warns of any other failure.
  virtual Status count_devices(const Settings& settings, std::int32_t& count) noexcept = 0;
  /// Fills all three. `info` and `target` arrive with their defaults.
  virtual Status open(const OpenRequest& request, DeviceInfo& info, ir::TargetInfo& target,
                      Device*& device) noexcept = 0;

  /// The extension of that name, or null.
  virtual Extension* query(const char* name) noexcept = 0;

 protected:
  ~Plugin() = default;
};

/// The first three fields keep their place in every version.
struct Entry {
  std::uint32_t size = sizeof(Entry);
  std::uint32_t built_for_interface = interface_version;
  std::uint32_t built_for_ir = ir::version;
  std::uint32_t built_for_revision = interface_revision;
  /// May be called more than once. It must not touch the driver.
  Plugin* (*start)(const Host& host) noexcept = nullptr;
};

/// The C function that gives the Entry.
inline constexpr char entry_symbol[] = "giz_plugin_entry";

/// What an Entry starts a plugin with. Null if its constructor throws, whose words go to the log.
template <class PluginClass>
static Plugin* start_once(const Host& host) noexcept {
  try {
    static auto* const instance = new PluginClass(host);
    return instance;
  } catch (const std::exception& error) {
    host.log(LogLevel::warning, error.what());
  } catch (...) {
    host.log(LogLevel::warning, "the plugin threw something that is no std::exception");
  }
  return nullptr;
}

/// For GIZ_EXPORT_PLUGIN and giz::link_plugin. `PluginClass` is constructed once, from the `Host`.
template <class PluginClass>
static constexpr Entry entry_of() {
  return {.start = start_once<PluginClass>};
}

}  // namespace giz::plugin

#ifdef _WIN32
#define GIZ_PLUGIN_VISIBLE __declspec(dllexport)
#else
#define GIZ_PLUGIN_VISIBLE __attribute__((visibility("default")))
#endif

/// Defines a plugin file's one exported symbol.
#define GIZ_EXPORT_PLUGIN(PluginClass)                                                \
  extern "C" GIZ_PLUGIN_VISIBLE const giz::plugin::Entry* giz_plugin_entry() {        \
    static constexpr giz::plugin::Entry entry = giz::plugin::entry_of<PluginClass>(); \
    return &entry;                                                                    \
  }

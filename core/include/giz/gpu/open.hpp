// Choosing and opening a device.
#pragma once

#include <giz/gpu/gpu.hpp>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace giz {

namespace plugin {
struct Entry;
}

/// The variable that chooses the device.
inline constexpr std::string_view device_env = "GIZLANG_DEVICE";

/// Which device is wanted.
struct Selection {
  /// "auto", "cpu", "gpu", or a plugin's name.
  std::string kind = {};
  /// What follows a colon: an index ("cuda:1") or an architecture ("check:sm_90").
  std::string detail = {};

  /// Whether it is an error if no such device opens: false for "auto" and "cpu" alone.
  [[nodiscard]] bool required() const;
};

/// Each field wins over its variable, which wins over the settings file.
struct Options {
  /// GIZLANG_DEVICE: a Selection's text.
  std::optional<std::string> device = {};
  /// Folders to search for plugins, ahead of GIZLANG_PLUGIN_PATH.
  std::vector<std::filesystem::path> plugin_path = {};
  /// GIZLANG_CACHE: the folder for compiled kernels and tunings. "off" keeps nothing on disk.
  std::optional<std::filesystem::path> cache = {};
  /// GIZLANG_GPU_SOURCES: a folder that gets the source of every kernel, cached ones too.
  std::optional<std::filesystem::path> sources = {};
  /// Plugins' own settings: {"metal.library", path} is GIZLANG_METAL_LIBRARY.
  std::map<std::string, std::string> plugin = {};
  /// The caller's own driver object for the plugin that `device` names, such as a WGPUDevice.
  void* borrowed = nullptr;
};

/// Adds a plugin whose code is part of this program, from `plugin::entry_of<PluginClass>()`. It comes before any file
/// of that name. A usage error unless the name is a free one of lower-case letters and digits, a letter first.
void link_plugin(std::string_view name, const plugin::Entry& entry);

/// Ignores letter case and outer spaces; empty is "auto". A name that is not that of a shipped or linked plugin, or of
/// a plugin file on the path, is a usage error.
[[nodiscard]] Selection parse_selection(std::string_view text, const Options& options = {});

/// The selected device, which is the same Gpu as long as it is open. "auto" and "gpu" try hip, cuda, metal, webgpu and
/// then other plugins, and take only real GPUs. "auto" without one, and "cpu", give nothing. A required device that
/// does not open throws `unavailable` with each plugin's reason.
[[nodiscard]] std::optional<Gpu> open(const Options& options = {});
/// The cpu device where `open` gives nothing.
[[nodiscard]] Gpu open_or_cpu(const Options& options = {});
/// Why `open` would give nothing or throw.
[[nodiscard]] std::optional<std::string> unavailable_reason(const Options& options = {});

/// The Target of "cuda:sm_90", "cpu" and the like. It needs no driver.
[[nodiscard]] Target describe(std::string_view target, const Options& options = {});
/// The source that such a target would compile for `program`.
[[nodiscard]] std::string emit(const Program& program, std::string_view target, const Options& options = {});

}  // namespace giz

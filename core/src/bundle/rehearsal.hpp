// A run for `gizgpu bundle`, which leaves the kernels and tunings that it uses in a folder.
#pragma once

#include <memory>
#include <mutex>

#include "codegen/src/ir/module.hpp"
#include "core/src/bundle/bundle_file.hpp"
#include "core/src/plugins/loaded_plugin.hpp"

namespace giz::core {

class Device;

inline constexpr std::string_view part_extension = ".part";

/// Each kernel and each winner is saved at once as a small bundle, so any number of processes can take part, and end
/// in any way. Any thread may call it.
class Rehearsal {
 public:
  /// Null unless the settings ask for one, and this device is to play the target. It then shows the library that
  /// target, and runs the kernels that are written for it as its own.
  [[nodiscard]] static std::unique_ptr<Rehearsal> start(Device& device);
  Rehearsal(Device& device, LoadedPlugin& plugin, const ir::TargetInfo& described);

  void collect(const ir::Module& authored);
  void collect(std::string_view key, std::int64_t choice);

 private:
  [[nodiscard]] std::string compiled(const std::string& source) const;
  [[nodiscard]] std::filesystem::path part_named(const std::string& name) const;
  void save_winners(const Winners& winners) const;

  Device& device_;
  LoadedPlugin& plugin_;
  ir::TargetInfo target_;
  std::string name_;
  Machine machine_;
  std::mutex mutex_;
  Winners winners_;
};

}  // namespace giz::core

// What the bundle that came with the program has for one device.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/src/bundle/bundle_file.hpp"
#include "core/src/device/backend.hpp"

namespace giz::core {

/// It does not change once the device is open.
class ShippedBundle {
 public:
  /// Reads that plugin's targets. A file that cannot be used costs a warning.
  ShippedBundle(const Settings& settings, const std::string& plugin);

  /// Those that it has images for.
  [[nodiscard]] std::vector<const char*> architectures() const;
  /// Keeps to the open device's architecture, and to the machine that is most like it. A processor's schedules are then
  /// chosen for that machine, since those are the kernels that there are.
  void serve(Backend& backend);

  [[nodiscard]] bool has_images() const { return !images_.empty(); }
  /// Null if it has none.
  [[nodiscard]] const std::string* image_of(std::string_view source) const;
  [[nodiscard]] std::optional<std::int64_t> winner(std::string_view key) const;

 private:
  /// By architecture, until `serve`.
  Bundle targets_;
  std::map<std::string, std::string> images_;
  Winners winners_;
};

}  // namespace giz::core

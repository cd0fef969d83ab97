// From a selection to an open device.
#pragma once

#include <giz/gpu/open.hpp>

#include <memory>
#include <string>

#include "core/src/device/device.hpp"
#include "core/src/plugins/catalog.hpp"

namespace giz::core {

/// A target that is known without a driver.
struct Described {
  LoadedPlugin* plugin = nullptr;
  ir::TargetInfo target = {};
};

class Finder {
 public:
  explicit Finder(const Options& options) : Finder(options, Settings(options)) {}
  Finder(const Options& options, Settings settings)
      : options_(options), settings_(std::move(settings)), catalog_(settings_) {}

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }

  /// `origin` says where the text came from.
  [[nodiscard]] Selection parse(std::string_view text, std::string_view origin) const;
  /// What the settings select.
  [[nodiscard]] Selection selection() const { return parse(settings_.device, settings_.device_origin); }

  /// The selected device. Null, with `reason` set, where one that is not required is missing.
  [[nodiscard]] std::shared_ptr<Device> open(const Selection& selection, std::string& reason) const;
  /// A device of the plugin that the selection names, or an `unavailable` error.
  [[nodiscard]] std::shared_ptr<Device> open_named(const Selection& selection) const;
  [[nodiscard]] Described describe(std::string_view target, std::string_view operation) const;

 private:
  [[nodiscard]] std::shared_ptr<Device> open_first_gpu(const Selection& selection, std::string& reasons) const;
  [[nodiscard]] std::shared_ptr<Device> open_gpu_of(LoadedPlugin& plugin, const Selection& selection) const;
  /// Asks every plugin for an architecture.
  [[nodiscard]] ir::TargetInfo find_architecture(const std::string& arch) const;

  const Options& options_;
  Settings settings_;
  Catalog catalog_;
};

}  // namespace giz::core

// Making a bundle, by rehearsing a workload on each machine that it is to serve.
#pragma once

#include <giz/gpu.hpp>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/src/bundle/bundle_file.hpp"
#include "core/src/settings/settings.hpp"

namespace giz::core {

class Bundler {
 public:
  /// Schedules depend on the compute units, so each target is rehearsed with its own and with each of `cores`. With
  /// none, a processor takes the usual numbers.
  Bundler(const std::vector<std::string>& targets, const std::vector<int>& cores);

  /// Runs the program for each machine. On one that is absent a dry run builds its kernels, and runs none.
  [[nodiscard]] Bundle collect(const std::vector<std::string>& command, bool is_dry) const;
  /// The same for a workload that reads no result. Only a GPU runs it, for its tunings.
  [[nodiscard]] Bundle collect(const std::function<void(const Gpu&)>& workload) const;

 private:
  struct Run {
    RehearsalPlan plan;
    /// What selects the device that plays it. Empty where only the check device can.
    std::string device = {};
    /// The device is the very machine, so its timings count.
    bool is_real = false;
    bool is_processor = false;
  };

  /// `rehearse` is handed each run, with a folder for its parts.
  [[nodiscard]] Bundle gather(const std::function<void(Run)>& rehearse) const;

  std::vector<Run> runs_;
};

}  // namespace giz::core

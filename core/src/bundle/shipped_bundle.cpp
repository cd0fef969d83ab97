#include "core/src/bundle/shipped_bundle.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

/// Less is nearer. Too many compute units cost little, and too few leave some idle.
auto distance_between(const Machine& machine, const Backend& backend) {
  const Target& own = backend.target();
  return std::tuple(machine.compute_units < own.compute_units, std::abs(machine.compute_units - own.compute_units),
                    machine.model != backend.name(), !machine.is_measured,
                    machine.l1_bytes != own.l1_bytes || machine.l2_bytes != own.l2_bytes);
}

}  // namespace

ShippedBundle::ShippedBundle(const Settings& settings, const std::string& plugin) {
  if (!settings.bundle) return;
  try {
    const std::string prefix = plugin + ':';
    for (auto& [name, target] : read_bundle(*settings.bundle))
      if (name.starts_with(prefix)) targets_[name.substr(prefix.size())] = std::move(target);
    log_debug("the bundle {} has {} targets of {}", settings.bundle->string(), targets_.size(), plugin);
  } catch (const GpuError& error) {
    warn("going on without the bundle: {}. `gizgpu bundle` makes one.", error.what());
  }
}

std::vector<const char*> ShippedBundle::architectures() const {
  std::vector<const char*> names;
  for (const auto& [name, target] : targets_)
    if (!target.images.empty()) names.push_back(name.c_str());
  return names;
}

void ShippedBundle::serve(Backend& backend) {
  BundledTarget own = std::move(targets_[backend.target().arch]);
  targets_.clear();
  images_ = std::move(own.images);
  if (own.machines.empty()) return;
  auto& [machine, winners] = *std::ranges::min_element(
      own.machines, {}, [&](const auto& entry) { return distance_between(entry.first, backend); });
  winners_ = std::move(winners);
  log_debug("{} takes {} kernels from the bundle, and {} tunings for {} compute units", backend.name(), images_.size(),
            winners_.size(), machine.compute_units);
  // A GPU's results may depend on its compute units, and a processor's never do.
  if (!backend.target().is_processor()) return;
  Target target = backend.target();
  target.compute_units = static_cast<int>(machine.compute_units);
  target.l1_bytes = machine.l1_bytes;
  target.l2_bytes = machine.l2_bytes;
  backend.schedule_for(std::move(target));
}

const std::string* ShippedBundle::image_of(std::string_view source) const {
  const auto found = images_.find(image_name(source));
  return found == images_.end() ? nullptr : &found->second;
}

std::optional<std::int64_t> ShippedBundle::winner(std::string_view key) const {
  if (winners_.empty()) return std::nullopt;
  const auto found = winners_.find(std::string(key));
  return found == winners_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace giz::core

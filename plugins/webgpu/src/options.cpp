#include "plugins/webgpu/src/options.hpp"

namespace giz::webgpu {

Options Options::read(const OwnSettings& settings) {
  constexpr int largest_batch = 4096;
  Options options;
  options.library = settings.text("library");
  options.trust_version = settings.is_on("trust_version", options.trust_version);
  options.low_power = settings.one_of("power", {"low", "high"}) == "low";
  options.adapter_limits = settings.one_of("limits", {"adapter", "default"}) != "default";
  options.f16 = settings.is_on("f16", options.f16);
  options.subgroups = settings.is_on("subgroups", options.subgroups);
  if (!settings.text("matrices").empty()) options.matrices = settings.is_on("matrices", true);
  options.batch = settings.count("batch", largest_batch).value_or(options.batch);
  if (const std::string name = settings.text("name"); !name.empty()) options.name = name;
  return options;
}

}  // namespace giz::webgpu

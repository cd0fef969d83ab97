// gizgpu devices and gizgpu cache: what is on this machine.
#include <algorithm>

#include "cli/src/commands.hpp"
#include "cli/src/console.hpp"
#include "cli/src/reports.hpp"

namespace giz::cli {
namespace {

void print_device(const tooling::DeviceReport& device) {
  if (!device.problem.empty()) return print_line("  {:<9} does not open: {}", device.selection, device.problem);
  const Target& target = device.target;
  std::vector<std::string> facts = {
      target.arch, formatted("compute units: {}", target.compute_units),
      formatted("{} of {} free", as_size(device.memory.free), as_size(device.memory.total))};
  if (!target.matrix_units.empty()) facts.emplace_back("matrix units");
  if (!device.is_gpu) facts.emplace_back("software");
  print_line("  {:<9} {} ({})", device.selection, device.name, joined(facts));
  for (const core::PathVerdict& verdict : device.proof)
    if (!verdict.problem.empty()) print_line("  {:<9} does without {}: {}", "", verdict.path, verdict.problem);
}

void print_survey(const tooling::Survey& survey) {
  using State = tooling::PluginReport::State;
  for (const tooling::PluginReport& plugin : survey.plugins) {
    print_line("{}: {}", plugin.name, plugin.file.string());
    if (!plugin.reason.empty())
      print_line("  {}: {}", plugin.state == State::loaded ? "no device" : "not loaded", plugin.reason);
    std::ranges::for_each(plugin.devices, print_device);
  }
  if (survey.plugins.empty()) print_line("No plugin was found. Add its folder to GIZLANG_PLUGIN_PATH. Searched:");
  for (const tooling::FolderReport& folder : survey.folders) {
    if (!folder.problem.empty()) {
      print_line("{} was not searched: {}", folder.folder.string(), folder.problem);
    } else if (survey.plugins.empty()) {
      print_line("  {}", folder.folder.string());
    }
  }
}

void print_cache(const tooling::CacheReport& cache, bool cleared) {
  if (!cache.folder) return print_line("Nothing is kept on disk: {}", cache.problem);
  print_line("{} {}:", cleared ? "Removed from" : "In", cache.folder->string());
  print_line("  {} kernels in {}; the limit is {}", cache.kernels, as_size(cache.kernel_bytes),
             cache.limit_bytes < 0 ? "none" : as_size(cache.limit_bytes));
  for (const tooling::TuningsReport& tunings : cache.tunings)
    print_line("  {}: {} tunings{}{}", tunings.file.filename().string(), tunings.keys,
               tunings.problem.empty() ? "" : "; ", tunings.problem);
}

}  // namespace

bool run(const DevicesRequest&, Format format) {
  const tooling::Survey survey = tooling::survey();
  format == Format::json ? print_json(survey) : print_survey(survey);
  return std::ranges::any_of(survey.plugins, [](const tooling::PluginReport& plugin) {
    return std::ranges::any_of(plugin.devices, &std::string::empty, &tooling::DeviceReport::problem);
  });
}

bool run(const CacheRequest& request, Format format) {
  const tooling::CacheReport cache = request.clear ? tooling::clear_cache() : tooling::cache_info();
  format == Format::json ? print_json(cache) : print_cache(cache, request.clear);
  return true;
}

}  // namespace giz::cli

// What the commands find, and its form for --json.
#include "cli/src/reports.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/src/console.hpp"

namespace giz::cli {
namespace {

using conformance::Level;
using conformance::Verdict;
using Json = nlohmann::ordered_json;

/// A path or a driver's message may hold any bytes.
std::string as_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }
void print(const Json& json) { write_output(as_text(json)); }

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json or_null(double number) { return number == 0 ? Json() : Json(number); }

template <class Item, class F>
Json array_of(const std::vector<Item>& items, F to_json) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(to_json(item));
  return array;
}

Json unit_json(const MatrixUnit& unit) {
  return {{"input", giz::name_of(unit.input)}, {"right_input", giz::name_of(unit.right_input)},
          {"threads", unit.threads},           {"rows", unit.rows},
          {"columns", unit.columns},           {"depth", unit.depth}};
}

Json verdict_json(const core::PathVerdict& verdict) {
  return {{"path", verdict.path}, {"problem", or_null(verdict.problem)}};
}

Json device_json(const tooling::DeviceReport& device) {
  if (!device.problem.empty()) return {{"selection", device.selection}, {"problem", device.problem}};
  const Target& target = device.target;
  return {{"selection", device.selection},
          {"problem", nullptr},
          {"name", device.name},
          {"arch", target.arch},
          {"driver", or_null(device.driver)},
          {"is_gpu", device.is_gpu},
          {"free_bytes", device.memory.free},
          {"total_bytes", device.memory.total},
          {"compute_units", target.compute_units},
          {"subgroup_size", target.subgroup_size},
          {"max_threads", target.max_threads},
          {"shared_bytes", target.shared_bytes},
          {"matrix_units", array_of(target.matrix_units, unit_json)},
          {"proof", array_of(device.proof, verdict_json)}};
}

Json plugin_json(const tooling::PluginReport& plugin) {
  using State = tooling::PluginReport::State;
  return {{"name", plugin.name},
          {"file", plugin.file.string()},
          {"state", plugin.state == State::loaded     ? "loaded"
                    : plugin.state == State::shadowed ? "shadowed"
                                                      : "skipped"},
          {"reason", or_null(plugin.reason)},
          {"devices", array_of(plugin.devices, device_json)}};
}

Json measurement_json(const conformance::Measurement& measured) {
  return {{"label", or_null(measured.label)},
          {"seconds", measured.seconds},
          {"flops", or_null(measured.flops)},
          {"bytes", or_null(measured.bytes)},
          {"peer", or_null(measured.peer_name)},
          {"peer_seconds", or_null(measured.peer_seconds)},
          {"limit_seconds", or_null(measured.limit_seconds)}};
}

Json result_json(const CaseResult& result) {
  const conformance::Outcome& outcome = result.outcome;
  return {{"name", result.name},
          {"verdict", outcome.verdict == Verdict::passed   ? "passed"
                      : outcome.verdict == Verdict::failed ? "failed"
                                                           : "skipped"},
          {"reason", or_null(outcome.reason)},
          {"seconds", outcome.seconds},
          {"measurements", array_of(outcome.measurements, measurement_json)}};
}

Json cases_json(const CasesReport& report) {
  return {{"device", {{"kind", report.gpu.kind()}, {"arch", report.gpu.arch()}, {"name", report.gpu.name()}}},
          {"level", name_of(report.level)},
          {"cases", array_of(report.results, result_json)},
          {"passed", report.count(Verdict::passed)},
          {"failed", report.count(Verdict::failed)},
          {"skipped", report.count(Verdict::skipped)}};
}

}  // namespace

int CasesReport::count(Verdict verdict) const {
  return static_cast<int>(
      std::ranges::count(results, verdict, [](const CaseResult& result) { return result.outcome.verdict; }));
}

std::string_view name_of(Level level) {
  return level == Level::quick ? "quick" : level == Level::full ? "full" : "bench";
}

void print_json(const tooling::Survey& survey) {
  const auto folder_json = [](const tooling::FolderReport& folder) -> Json {
    return {{"folder", folder.folder.string()}, {"problem", or_null(folder.problem)}};
  };
  print({{"plugins", array_of(survey.plugins, plugin_json)}, {"folders", array_of(survey.folders, folder_json)}});
}

void print_json(const tooling::CacheReport& cache) {
  const auto tunings_json = [](const tooling::TuningsReport& tunings) -> Json {
    return {{"file", tunings.file.string()}, {"keys", tunings.keys}, {"problem", or_null(tunings.problem)}};
  };
  print({{"folder", or_null(cache.folder.value_or("").string())},
         {"problem", or_null(cache.problem)},
         {"kernels", cache.kernels},
         {"kernel_bytes", cache.kernel_bytes},
         {"limit_bytes", cache.limit_bytes < 0 ? Json() : Json(cache.limit_bytes)},
         {"tunings", array_of(cache.tunings, tunings_json)}});
}

void print_json(const std::vector<conformance::Case>& cases) {
  const auto case_json = [](const conformance::Case& test) -> Json {
    return {{"name", test.name}, {"level", name_of(test.level)}};
  };
  print({{"cases", array_of(cases, case_json)}});
}

void print_json(const CasesReport& report) { print(cases_json(report)); }

void print_json(std::string_view target, const std::vector<EmittedKernel>& kernels) {
  const auto kernel_json = [](const EmittedKernel& kernel) -> Json {
    return {{"name", kernel.name}, {"file", or_null(kernel.file.string())}, {"source", or_null(kernel.source)}};
  };
  print({{"target", target}, {"kernels", array_of(kernels, kernel_json)}});
}

void print_json(const std::filesystem::path& file, std::int64_t bytes, const std::vector<BundledReport>& targets) {
  const auto target_json = [](const BundledReport& target) -> Json {
    return {{"target", target.name},
            {"kernels", target.kernels},
            {"measured", target.measured},
            {"assumed", target.assumed}};
  };
  print({{"file", file.string()}, {"bytes", bytes}, {"targets", array_of(targets, target_json)}});
}

std::string to_json(const MachineReport& report) {
  Json plugins = array_of(report.plugins, plugin_json);
  for (Json& plugin : plugins) plugin.erase("file");
  return as_text({{"gizgpu", GIZGPU_VERSION},
                  {"system", report.system},
                  {"unfinished", or_null(report.unfinished)},
                  {"plugins", plugins},
                  {"problem", or_null(report.problem)},
                  {"check", report.check ? cases_json(*report.check) : Json()},
                  {"bench", report.bench ? cases_json(*report.bench) : Json()}});
}

}  // namespace giz::cli

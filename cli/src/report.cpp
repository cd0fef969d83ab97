// gizgpu report: what the owner of a machine can send to those who have none like it.

#include "cli/src/anonymizer.hpp"
#include "cli/src/commands.hpp"
#include "cli/src/console.hpp"
#include "cli/src/replacing.hpp"
#include "cli/src/reports.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/identity.hpp"
#include "core/src/system/new_file.hpp"

namespace giz::cli {
namespace {

/// Launches, copies, and products that are bound by arithmetic and by memory.
std::vector<conformance::Case> short_benchmark() {
  return chosen_cases(conformance::Level::bench, {"runtime/speed/", "linear/f32/1024x1024x1024",
                                                  "linear/f16/2048x2048x2048", "linear/f16/1x4096x4096"});
}

class Reporter {
 public:
  explicit Reporter(std::filesystem::path file) : file_(std::move(file)) {
    report_.system = anonymous_(core::system_version());
    save("devices");
    report_.plugins = tooling::survey().plugins;
    for (tooling::PluginReport& plugin : report_.plugins) {
      plugin.reason = anonymous_(plugin.reason);
      for (tooling::DeviceReport& device : plugin.devices) {
        device.problem = anonymous_(device.problem);
        for (core::PathVerdict& verdict : device.proof) verdict.problem = anonymous_(verdict.problem);
      }
    }
  }

  [[nodiscard]] const MachineReport& examine(const ReportRequest& request,
                                             const std::vector<conformance::Case>& cases) {
    save("open");
    if (const std::optional<Gpu> gpu = opened(request)) {
      run(report_.check.emplace(CasesReport{*gpu, request.level}), cases);
      if (request.benchmarks)
        run(report_.bench.emplace(CasesReport{*gpu, conformance::Level::bench}), short_benchmark());
    }
    save("");
    return report_;
  }

 private:
  [[nodiscard]] std::optional<Gpu> opened(const ReportRequest& request) {
    try {
      return open_or_cpu({.device = request.device});
    } catch (const GpuError& error) {
      if (error.kind() == GpuError::Kind::usage) throw;
      report_.problem = anonymous_(error.what());
      return std::nullopt;
    }
  }

  void run(CasesReport& results, const std::vector<conformance::Case>& cases) {
    conformance::Runner runner(results.gpu, {.level = results.level});
    for (const conformance::Case& test : cases) {
      const ProgressLine progress(results.results.size(), cases.size(), test.name);
      save(test.name, core::Durability::cached);
      conformance::Outcome outcome = runner.run(test);
      outcome.reason = anonymous_(outcome.reason);
      for (conformance::Measurement& measured : outcome.measurements)
        measured.peer_name = anonymous_(measured.peer_name);
      results.results.push_back({test.name, std::move(outcome)});
    }
  }

  /// Before each step, so that a crash or a hang leaves a file that names it.
  void save(std::string step, core::Durability durability = core::Durability::flushed) {
    report_.unfinished = std::move(step);
    core::replace_file(core::save_target(file_), to_json(report_), durability);
  }

  std::filesystem::path file_;
  Anonymizer anonymous_;
  MachineReport report_;
};

}  // namespace

bool run(const ReportRequest& request, Format format) {
  // Wrong usage must not replace an earlier report.
  if (request.device) static_cast<void>(parse_selection(*request.device));
  const std::vector<conformance::Case> cases = chosen_cases(request.level, request.filters);
  expect_replaceable(request.file, "report", report_start);
  Reporter reporter(request.file);
  const MachineReport& report = reporter.examine(request, cases);
  if (format == Format::json) {
    write_output(to_json(report));
    return true;
  }
  if (!report.check) {
    print_line("{}", report.problem);
  } else {
    using enum conformance::Verdict;
    print_line("{}: {} passed, {} failed, {} skipped", report.check->gpu.name(), report.check->count(passed),
               report.check->count(failed), report.check->count(skipped));
  }
  print_line("The report is in {}. It is sent nowhere: read it, and attach it to an issue.", request.file.string());
  return true;
}

}  // namespace giz::cli

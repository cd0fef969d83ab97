// What the commands find, and its form for --json. Keys are only ever added.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "conformance/src/harness/suite.hpp"
#include "core/src/tooling.hpp"

namespace giz::cli {

struct CaseResult {
  std::string name;
  conformance::Outcome outcome;
};

struct CasesReport {
  Gpu gpu;
  conformance::Level level;
  std::vector<CaseResult> results = {};

  [[nodiscard]] int count(conformance::Verdict verdict) const;
};

/// `file` and `source` are set where they were asked for.
struct EmittedKernel {
  std::string name;
  std::filesystem::path file = {};
  std::string source = {};
};

/// One target of a bundle.
struct BundledReport {
  std::string name;
  std::int64_t kernels = 0;
  /// Its tunings, for all of its machines.
  std::int64_t measured = 0, assumed = 0;
};

/// Its text is free of all that is personal.
struct MachineReport {
  std::string system = {};
  std::vector<tooling::PluginReport> plugins = {};
  /// Why the chosen device does not open.
  std::string problem = {};
  std::optional<CasesReport> check = {}, bench = {};
  /// The step that was under way when the file was written.
  std::string unfinished = {};
};

[[nodiscard]] std::string_view name_of(conformance::Level level);

void print_json(const tooling::Survey& survey);
void print_json(const tooling::CacheReport& cache);
void print_json(const std::vector<conformance::Case>& cases);
void print_json(const CasesReport& report);
void print_json(std::string_view target, const std::vector<EmittedKernel>& kernels);
void print_json(const std::filesystem::path& file, std::int64_t bytes, const std::vector<BundledReport>& targets);
/// It leaves out the plugins' files.
[[nodiscard]] std::string to_json(const MachineReport& report);
inline constexpr std::string_view report_start = "{\n  \"gizgpu\":";

}  // namespace giz::cli

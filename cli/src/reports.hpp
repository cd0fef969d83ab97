// What the commands find, and its form for --json. Keys are only ever added.
#pragma once

#include <filesystem>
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

[[nodiscard]] std::string_view name_of(conformance::Level level);

void print_json(const tooling::Survey& survey);
void print_json(const tooling::CacheReport& cache);
void print_json(const std::vector<conformance::Case>& cases);
void print_json(const CasesReport& report);
void print_json(std::string_view target, const std::vector<EmittedKernel>& kernels);

}  // namespace giz::cli

// The commands. Each prints its report and says whether it succeeded.
#pragma once

#include "cli/src/request.hpp"
#include "conformance/src/harness/suite.hpp"

namespace giz::cli {

[[nodiscard]] bool run(const DevicesRequest& request, Format format);
[[nodiscard]] bool run(const CasesRequest& request, Format format);
[[nodiscard]] bool run(const EmitRequest& request, Format format);
[[nodiscard]] bool run(const CacheRequest& request, Format format);
[[nodiscard]] bool run(const BundleRequest& request, Format format);
[[nodiscard]] bool run(const ReportRequest& request, Format format);

/// Those that any of the filters finds, or with no filter all. One that finds none is a usage error.
[[nodiscard]] std::vector<conformance::Case> chosen_cases(conformance::Level level,
                                                          const std::vector<std::string>& filters);

}  // namespace giz::cli

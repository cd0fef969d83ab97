// The commands. Each prints its report and says whether it succeeded.
#pragma once

#include "cli/src/request.hpp"

namespace giz::cli {

[[nodiscard]] bool run(const DevicesRequest& request, Format format);
[[nodiscard]] bool run(const CasesRequest& request, Format format);
[[nodiscard]] bool run(const EmitRequest& request, Format format);
[[nodiscard]] bool run(const CacheRequest& request, Format format);

}  // namespace giz::cli

// The gizgpu command.
#include <cstdio>

#include "cli/src/commands.hpp"
#include "cli/src/console.hpp"

namespace giz::cli {
namespace {

enum ExitStatus { success = 0, failure = 1, wrong_usage = 2 };

bool run(const HelpRequest& request, Format) {
  write_output(request.text);
  return true;
}

bool run(const VersionRequest& request, Format format) {
  write_output(format == Format::json ? formatted("{{\"version\": \"{}\"}}\n", request.version)
                                      : formatted("gizgpu {}\n", request.version));
  return true;
}

ExitStatus report(const std::exception& error, ExitStatus status) {
  std::fprintf(stderr, "gizgpu: %s\n", error.what());
  return status;
}

ExitStatus execute(const std::vector<std::string>& words) {
  try {
    const Request request = parse_request(words);
    return std::visit([&](const auto& what) { return run(what, request.format); }, request.what) ? success : failure;
  } catch (const GpuError& error) {
    return report(error, error.kind() == GpuError::Kind::usage ? wrong_usage : failure);
  } catch (const std::exception& error) {
    return report(error, failure);
  }
}

}  // namespace
}  // namespace giz::cli

int main(int count, char** words) { return giz::cli::execute({words + 1, words + count}); }

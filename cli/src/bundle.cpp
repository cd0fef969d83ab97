// gizgpu bundle: compiled kernels and their tunings, in one file to ship.
#include "cli/src/commands.hpp"
#include "cli/src/console.hpp"
#include "cli/src/library_tour.hpp"
#include "cli/src/replacing.hpp"
#include "cli/src/reports.hpp"
#include "core/src/bundle/bundler.hpp"
#include "core/src/system/files.hpp"

namespace giz::cli {
namespace {

std::vector<BundledReport> contents_of(const core::Bundle& bundle) {
  std::vector<BundledReport> targets;
  for (const auto& [name, target] : bundle) {
    BundledReport& report = targets.emplace_back(BundledReport{name, std::ssize(target.images)});
    for (const auto& [machine, winners] : target.machines)
      (machine.is_measured ? report.measured : report.assumed) += std::ssize(winners);
  }
  return targets;
}

}  // namespace

bool run(const BundleRequest& request, Format format) {
  expect_replaceable(request.file, "bundle", core::bundle_magic);
  core::Bundle bundle;
  for (const std::filesystem::path& file : request.added) core::merge(bundle, core::read_bundle(file));
  const core::Bundler bundler(request.targets, request.cores);
  if (!request.dtypes.empty()) {
    core::merge(bundle, bundler.collect([&](const Gpu& gpu) {
      for (const DType dtype : request.dtypes) tour_library(gpu, dtype, request.dtypes);
    }));
  }
  if (!request.command.empty()) core::merge(bundle, bundler.collect(request.command, request.dry));

  const std::string bytes = core::encoded(bundle);
  core::save_file(request.file, std::initializer_list<std::string_view>{bytes});
  if (format == Format::json) {
    print_json(request.file, std::ssize(bytes), contents_of(bundle));
    return true;
  }
  print_line("{} has {}:", request.file.string(), as_size(std::ssize(bytes)));
  for (const BundledReport& target : contents_of(bundle))
    print_line("  {}: {} compiled kernels; {} tunings measured, {} assumed", target.name, target.kernels,
               target.measured, target.assumed);
  return true;
}

}  // namespace giz::cli

#include "plugins/cuda/src/plugin.hpp"

#include <string>

#include "plugins/common/src/streams/reserve.hpp"
#include "plugins/cuda/src/device/device.hpp"
#include "plugins/cuda/src/driver/results.hpp"
#include "plugins/cuda/src/ptx/architectures.hpp"
#include "plugins/cuda/src/ptx/printer.hpp"

namespace giz::cuda {
namespace {

constexpr std::string_view usual_architecture = "sm_90";

int device_count(const Driver& driver) {
  int count = 0;
  driver.check(driver.device_get_count, &count);
  if (count == 0) throw_failed(FailureKind::unavailable, "{}.", advice_on(cu::Result::no_device));
  return count;
}

}  // namespace

ir::TargetInfo CudaPlugin::target_named(std::string_view arch) const {
  if (const auto described = describe_architecture(arch.empty() ? usual_architecture : arch)) return *described;
  throw_failed(FailureKind::unavailable, "\"{}\" is no architecture of cuda, whose names run from sm_75 to sm_121.",
               arch);
}

std::string CudaPlugin::source_of(const ir::Program& program, const ir::TargetInfo& target) const {
  return print_ptx(program, target);
}

int CudaPlugin::number_of_devices(const OwnSettings& settings) {
  return device_count(Driver::start(settings.text("library")));
}

plugin::Device* CudaPlugin::device_for(const Opening& opening) {
  const auto& [request, settings, info, target] = opening;
  if (request.borrowed != nullptr)
    throw_failed(FailureKind::unavailable,
                 "cuda borrows no device: it shares the primary context with the rest of the process. Leave "
                 "Options::borrowed empty.");
  Driver driver = Driver::start(settings.text("library"));
  if (const int count = device_count(driver); request.index < 0 || request.index >= count)
    throw_failed(FailureKind::unavailable,
                 "there is no cuda:{}, since the driver shows {} GPU{}. Check the index and CUDA_VISIBLE_DEVICES.",
                 request.index, count, count == 1 ? "" : "s");

  Chip chip = Chip::query(driver, request.index);
  const std::string native = native_architecture(chip, driver.version);
  const std::string chosen = request.imitate != nullptr ? request.imitate->arch : settings.word("arch");
  target = target_on(chip, driver.version, chosen.empty() ? native : chosen);

  const std::string_view arch = target.arch;
  info.device_class = plugin::DeviceClass::gpu;
  // Tunings are kept by name, and those of another architecture's kernels are not this card's.
  plugin::set_text(info.name, arch == native ? chip.name : formatted("{} as {}", chip.name, arch));
  plugin::set_text(info.compiler, formatted("CUDA {}", version_text(driver.version)));
  plugin::set_text(info.driver, info.compiler);
  info.is_proven = arch == "sm_90";
  info.reserve_bytes = streams::reserve_of_card(chip.memory_bytes);
  log_debug(formatted("{} is sm_{} and gets code for {}; {} is for CUDA {}", chip.name, chip.capability, arch,
                      driver.path, version_text(driver.version)));
  return open_device(host(), std::move(driver), std::move(chip),
                     {settings.text("blas_library"), settings.text("collectives_library")});
}

}  // namespace giz::cuda

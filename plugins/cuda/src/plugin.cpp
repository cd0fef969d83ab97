#include "plugins/cuda/src/plugin.hpp"

#include <algorithm>
#include <string>

#include "plugins/common/src/opening.hpp"
#include "plugins/cuda/src/device/device.hpp"
#include "plugins/cuda/src/driver/results.hpp"
#include "plugins/cuda/src/ptx/architectures.hpp"
#include "plugins/cuda/src/ptx/printer.hpp"

namespace giz::cuda {
namespace {

constexpr char usual_architecture[] = "sm_90";

int device_count(const Driver& driver) {
  int count = 0;
  driver.check(driver.device_get_count, &count);
  if (count == 0) throw_failed(FailureKind::unavailable, "{}.", advice_on(cu::Result::no_device));
  return count;
}

/// The driver needs room of its own for code, graphs and threads' stacks, and a display may share the card.
std::int64_t reserve_of(const Chip& chip) {
  return std::clamp<std::int64_t>(chip.memory_bytes / 32, 64 << 20, 512 << 20);
}

}  // namespace

Status CudaPlugin::describe(const char* arch, ir::TargetInfo& target) noexcept {
  return as_status([&] {
    const auto described = describe_architecture(*arch == '\0' ? usual_architecture : arch);
    if (!described)
      throw_failed(FailureKind::unavailable, "\"{}\" is no architecture of cuda, whose names run from sm_75 to sm_121.",
                   arch);
    target = *described;
  });
}

Status CudaPlugin::print(const ir::Program& program, const ir::TargetInfo& target, plugin::Sink& source) noexcept {
  return as_status([&] {
    const std::string ptx = print_ptx(program, target);
    source.append(ptx.data(), ptx.size());
  });
}

Status CudaPlugin::count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept {
  return while_opening([&] { count = device_count(Driver::start(setting_text(&settings, "library"))); });
}

Status CudaPlugin::open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                        plugin::Device*& device) noexcept {
  return while_opening([&] {
    if (request.borrowed != nullptr)
      throw_failed(FailureKind::unavailable,
                   "cuda borrows no device: it shares the primary context with the rest of the process. Leave "
                   "Options::borrowed empty.");
    Driver driver = Driver::start(setting_text(request.settings, "library"));
    if (const int count = device_count(driver); request.index < 0 || request.index >= count)
      throw_failed(FailureKind::unavailable,
                   "there is no cuda:{}, since the driver shows {} GPU{}. Check the index and CUDA_VISIBLE_DEVICES.",
                   request.index, count, count == 1 ? "" : "s");

    Chip chip = Chip::query(driver, request.index);
    const std::string native = native_architecture(chip, driver.version);
    const std::string chosen =
        request.imitate != nullptr ? request.imitate->arch : setting_text(request.settings, "arch");
    target = target_on(chip, driver.version, chosen.empty() ? native : chosen);

    const std::string_view arch = target.arch;
    info.device_class = plugin::DeviceClass::gpu;
    // Tunings are kept by name, and those of another architecture's kernels are not this card's.
    plugin::set_text(info.name, arch == native ? chip.name : formatted("{} as {}", chip.name, arch));
    plugin::set_text(info.compiler, formatted("printer {}, CUDA {}", printer_version, version_text(driver.version)));
    info.reserve_bytes = reserve_of(chip);
    host_.log(plugin::LogLevel::debug, formatted("cuda: {} is sm_{} and gets code for {}; {} is for CUDA {}", chip.name,
                                                 chip.capability, arch, driver.path, version_text(driver.version))
                                           .c_str());
    device = open_device(host_, std::move(driver), std::move(chip), setting_text(request.settings, "blas_library"));
  });
}

}  // namespace giz::cuda

#include "plugins/check/src/plugin.hpp"

#include <charconv>
#include <string>
#include <string_view>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/text.hpp"
#include "plugins/check/src/device/device.hpp"
#include "plugins/check/src/inspect/access_history.hpp"

namespace giz::check {
namespace {

using plugin::fail;
using plugin::FailureKind;
using plugin::Status;

/// It keeps every operation that a program for any device may use, because what is lowered away cannot be checked.
constexpr ir::TargetInfo own_target = {
    .arch = "generic",
    .ops = ir::OpSet{}.with(ir::Tier::plain).with(ir::Tier::subgroup).with(ir::Tier::optional).with(ir::Tier::matrix),
    .subgroup_size = 32,
    .max_buffers = 256,
    .shared_bytes = std::int64_t{96} * 1024,
    .compute_units = 4,
    .matrix_unit_count = 2,
    .matrix_units = {portable_matrix_unit(DType::f16), portable_matrix_unit(DType::bf16)},
    .has_addresses = true,
};

Status apply_compute_units(const plugin::Settings* settings, ir::TargetInfo& target) {
  const char* const setting = settings != nullptr ? settings->get("compute_units") : nullptr;
  if (setting == nullptr) return {};
  const std::string text = setting;
  const char* const end = text.c_str() + text.size();
  const auto [stop, error] = std::from_chars(text.c_str(), end, target.compute_units);
  if (error == std::errc() && stop == end && target.compute_units > 0) return {};
  return fail(FailureKind::unavailable,
              formatted("`check.compute_units` is \"{}\", but must be a positive number", text));
}

}  // namespace

Status CheckPlugin::describe(const char* arch, ir::TargetInfo& target) noexcept {
  return plugin::guarded([&]() -> Status {
    if (const std::string_view name = arch; !name.empty() && name != own_target.arch)
      return fail(FailureKind::unavailable, formatted("its own architecture is {}, not {}", own_target.arch, name));
    target = own_target;
    return {};
  });
}

Status CheckPlugin::print(const ir::Program& program, const ir::TargetInfo&, plugin::Sink& source) noexcept {
  return plugin::guarded([&]() -> Status {
    const std::string text = ir::listing(program);
    source.append(text.data(), text.size());
    return {};
  });
}

Status CheckPlugin::count_devices(const plugin::Settings&, std::int32_t& count) noexcept {
  count = 1;
  return {};
}

Status CheckPlugin::open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                         plugin::Device*& device) noexcept {
  return plugin::guarded([&]() -> Status {
    if (request.index != 0) return fail(FailureKind::unavailable, "there is one check device, with index 0");
    if (request.borrowed != nullptr)
      return fail(FailureKind::unavailable, "check has no driver, so it borrows no device");
    target = request.imitate != nullptr ? *request.imitate : own_target;
    // Reached in whole words, narrow elements would seem to race with their neighbours, and could overrun unseen.
    target.has_narrow_types = true;
    if (std::int64_t{target.max_threads} * target.max_cluster > most_marked_threads) {
      return fail(FailureKind::unavailable,
                  formatted("{} has clusters of more than {} threads, which check cannot tell apart", target.arch,
                            most_marked_threads));
    }
    if (const Status status = apply_compute_units(request.settings, target); !status.ok()) return status;
    info.device_class = plugin::DeviceClass::software;
    plugin::set_text(info.name, formatted("Checking interpreter ({})", target.arch));
    device = std::make_unique<CheckDevice>(target).release();
    return {};
  });
}

}  // namespace giz::check

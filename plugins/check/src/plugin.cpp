#include "plugins/check/src/plugin.hpp"

#include "codegen/src/ir/inspect.hpp"
#include "plugins/check/src/device/device.hpp"
#include "plugins/check/src/inspect/access_history.hpp"

namespace giz::check {
namespace {

constexpr int most_compute_units = 1 << 16;

/// It keeps every operation that a program for any device may use, because what is lowered away cannot be checked.
constexpr ir::TargetInfo own_target = {
    .arch = "generic",
    .ops = ir::OpSet{}.with(ir::Tier::plain).with(ir::Tier::subgroup).with(ir::Tier::optional).with(ir::Tier::matrix),
    .dtypes = ir::TargetInfo{}.dtypes.with({DType::f64}),
    .subgroup_size = 32,
    .max_buffers = 256,
    .shared_bytes = std::int64_t{96} * 1024,
    .compute_units = 4,
    .matrix_unit_count = 2,
    .matrix_units = {portable_matrix_unit(DType::f16), portable_matrix_unit(DType::bf16)},
    .has_addresses = true,
    .has_ordered_atomics = true,
};

}  // namespace

ir::TargetInfo CheckPlugin::target_named(std::string_view arch) const {
  if (!arch.empty() && arch != own_target.arch)
    throw_failed(FailureKind::unavailable, "its own architecture is {}, not {}", own_target.arch, arch);
  return own_target;
}

std::string CheckPlugin::source_of(const ir::Program& program, const ir::TargetInfo& /*target*/) const {
  return ir::listing(program);
}

plugin::Device* CheckPlugin::device_for(const Opening& opening) {
  const auto& [request, settings, info, target] = opening;
  if (request.index != 0) throw_failed(FailureKind::unavailable, "there is one check device, with index 0");
  if (request.borrowed != nullptr)
    throw_failed(FailureKind::unavailable, "check has no driver, so it borrows no device");

  target = request.imitate != nullptr ? *request.imitate : own_target;
  // Reached in whole words, narrow elements would seem to race with their neighbours, and could overrun unseen.
  target.dtypes = target.dtypes.with({DType::i8, DType::u8, DType::u16});
  target.has_forward_progress = false;  // Clusters run one after another.
  if (std::int64_t{target.max_threads} * target.max_cluster > most_marked_threads)
    throw_failed(FailureKind::unavailable, "{} has clusters of more than {} threads, which check cannot tell apart",
                 target.arch, most_marked_threads);
  target.compute_units = settings.count("compute_units", most_compute_units).value_or(target.compute_units);

  info.device_class = plugin::DeviceClass::software;
  info.is_proven = true;  // The interpreter defines what is right.
  plugin::set_text(info.name, formatted("Checking interpreter ({})", target.arch));
  return new CheckDevice(target);
}

}  // namespace giz::check

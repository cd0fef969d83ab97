#include "core/src/device/backend.hpp"

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

template <class... Extension>
void query_each(plugin::Device& device, Extension*&... extensions) {
  ((extensions = plugin::query<Extension>(device)), ...);
}

}  // namespace

Backend::Backend(const DeviceRequest& request, const Settings& settings, const std::vector<const char*>& bundled) {
  LoadedPlugin& source = *request.plugin;
  device_ = source.open(settings,
                        {.index = request.index,
                         .imitate = request.imitate ? &*request.imitate : nullptr,
                         .borrowed = request.borrowed,
                         .bundled = {bundled.data(), static_cast<std::uint32_t>(bundled.size())}},
                        info_, target_info_);
  target_ = ir::to_target(target_info_, source.name());
  name_ = text_of(info_.name);
  Extensions& all = extensions_;
  query_each(*device_, all.compiler, all.transfers, all.downloads, all.mapping, all.blas, all.graphs, all.timers,
             all.interop, all.tensor_maps, all.checker, all.counters, all.collectives);
  if (all.transfers != nullptr) query_each(*device_, all.queues, all.peers);
  if (all.queues != nullptr && all.interop != nullptr) query_each(*device_, all.streams);
}

void Backend::restrict_to(const ir::TargetInfo& target) {
  target_info_ = target;
  target_ = ir::to_target(target, kind());
}

void Backend::schedule_for(Target target) {
  target.kind = target_.kind;
  target.arch = target_.arch;
  target_ = std::move(target);
}

DeviceMemory Backend::memory() {
  DeviceMemory figures;
  check(device_->memory(figures.free, figures.total));
  return figures;
}

void Backend::fail(const plugin::Failure& failure) {
  if (failure.kind == plugin::FailureKind::fault) return fault_log_.add(anybody, text_of(failure.message));
  if (failure.kind == plugin::FailureKind::lost) {
    const std::lock_guard lock(loss_mutex_);
    if (!first_error_) first_error_ = to_error(failure, formatted("the {} device is lost", kind()));
    is_lost_ = true;
  }
  refuse_if_lost();
  throw to_error(failure, kind());
}

}  // namespace giz::core

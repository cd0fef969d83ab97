#include "core/src/ranks/host_regions.hpp"

namespace giz::core {
namespace {

/// Null unless the host can reach it.
std::byte* mapped(const Backend& backend, const plugin::Region& region) {
  plugin::Mapping* const mapping = backend.extensions().mapping;
  std::byte* const start = mapping != nullptr && region.bytes > 0 ? mapping->host_address(*region.buffer) : nullptr;
  return start != nullptr ? start + region.offset : nullptr;
}

}  // namespace

HostRegions::HostRegions(Turn&, Backend& backend, const plugin::Collective& collective)
    : backend_(backend),
      result_(collective.to),
      to_(mapped(backend, collective.to)),
      from_(mapped(backend, collective.from)) {
  if ((to_ != nullptr || collective.to.bytes == 0) && (from_ != nullptr || collective.from.bytes == 0)) {
    plugin::Fence* fence = nullptr;
    backend.check(backend.device().signal(fence));
    backend.check(Owned<plugin::Fence>(fence)->wait());
    return;
  }
  staged_ =
      std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(result_.bytes + collective.from.bytes));
  to_ = staged_.get();
  from_ = to_ + result_.bytes;
  if (collective.from.bytes > 0) backend.check(backend.device().read(collective.from, from_));
}

void HostRegions::write_back(Turn&) const { backend_.check(backend_.device().write(result_, to_)); }

}  // namespace giz::core

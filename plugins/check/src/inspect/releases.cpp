#include "plugins/check/src/inspect/releases.hpp"

#include <algorithm>

namespace giz::check {

Releases::Releases(const ir::Program& program)
    : may_occur_(std::ranges::any_of(program.instructions, releases, &ir::Instruction::order)) {}

void Releases::synchronize(Knowledge& thread, std::uint32_t cluster, std::uint64_t address, MemoryOrder order) {
  if (const auto found = offered_.find(address); found != offered_.end() && acquires(order))
    thread.acquired.join(found->second);
  if (!releases(order)) return;

  ReleaseSet& offered = offered_[address];
  offered.join(thread.acquired);
  offered.join(thread.common->acquired);
  offered.append(releases_.size());
  releases_.push_back({cluster, {thread.common, thread.own, thread.first_agent, thread.tracks}});
  ++thread.on(Track::run);
}

bool Releases::tell_of(const Knowledge& thread, std::uint32_t cluster, Epoch epoch) const {
  const auto [first, last] = std::ranges::equal_range(releases_, cluster, {}, &Release::cluster);
  const ReleaseSet::Run of_cluster = {static_cast<std::size_t>(first - releases_.begin()),
                                      static_cast<std::size_t>(last - releases_.begin())};
  const auto came_after = [&](std::size_t number) { return releases_[number].known.includes(epoch); };
  return thread.common->acquired.any_within(of_cluster, came_after) ||
         thread.acquired.any_within(of_cluster, came_after);
}

}  // namespace giz::check

#include "plugins/check/src/device/queue_order.hpp"

#include "codegen/src/support/text.hpp"

namespace giz::check {

void QueueClock::join(const QueueClock& other) {
  done_.resize(std::max(done_.size(), other.done_.size()));
  for (std::size_t queue = 0; queue < done_.size(); ++queue) done_[queue] = std::max(done_[queue], other.of(queue));
}

bool QueueClock::covers(const QueueClock& other) const {
  for (std::size_t queue = 0; queue < other.done_.size(); ++queue)
    if (of(queue) < other.done_[queue]) return false;
  return true;
}

void QueueClock::advance(std::size_t queue) {
  done_.resize(std::max(done_.size(), queue + 1));
  ++done_[queue];
}

std::size_t QueueOrder::add_queue() {
  std::size_t queue = 0;
  while (queue < queues_.size() && !(queues_[queue].is_removed && host.covers(queues_[queue].clock))) ++queue;
  queues_.resize(std::max(queues_.size(), queue + 1));
  queues_[queue] = {host};
  return queue;
}

void QueueOrder::overwrite(Touches& touches, std::uint64_t begin, const Touch& touch) {
  for (const std::uint64_t edge : {begin, touch.end}) {
    const auto next = touches.lower_bound(edge);
    if (next == touches.begin() || std::prev(next)->second.end <= edge) continue;
    Touch& across = std::prev(next)->second;
    touches.emplace_hint(next, edge, across);
    across.end = edge;
  }
  touches.emplace_hint(touches.erase(touches.lower_bound(begin), touches.lower_bound(touch.end)), begin, touch);
}

const QueueOrder::Touch* QueueOrder::later_touch(const Touches& touches, const AddressSet& bytes, std::uint64_t time) {
  for (const auto& [begin, end] : bytes) {
    auto part = touches.upper_bound(begin);
    if (part != touches.begin()) --part;
    for (; part != touches.end() && part->first < end; ++part)
      if (part->second.end > begin && part->second.time > time) return &part->second;
  }
  return nullptr;
}

std::optional<std::string> QueueOrder::add_work(std::size_t queue, std::string name, const Footprint& footprint) {
  History& own = queues_[queue];
  own.clock.join(host);
  own.clock.advance(queue);
  std::optional<std::string> race;
  for (std::size_t other = 0; other < queues_.size(); ++other) {
    const auto look = [&](const AddressSet& ours, const char* our_use, const Touches& theirs, const char* their_use) {
      if (const Touch* const touch = race ? nullptr : later_touch(theirs, ours, own.clock.of(other)))
        race = formatted(
            "race between queues: {} {} memory that {} {} on another queue, and nothing orders them. `launch` hides "
            "its buffers: make this queue wait_for an event of the other, or use `run`",
            name, our_use, *touch->name, their_use);
    };
    if (own.clock.of(other) >= queues_[other].clock.of(other)) continue;
    look(footprint.reads, "reads", queues_[other].writes, "writes");
    look(footprint.writes, "writes", queues_[other].writes, "writes");
    look(footprint.writes, "writes", queues_[other].reads, "reads");
  }
  // What the host has waited for can race with nothing.
  if (host.of(queue) + 1 == own.clock.of(queue)) own.reads = own.writes = {};
  const auto shared_name = std::make_shared<const std::string>(std::move(name));
  for (const auto& [begin, end] : footprint.reads) overwrite(own.reads, begin, {end, own.clock.of(queue), shared_name});
  for (const auto& [begin, end] : footprint.writes)
    overwrite(own.writes, begin, {end, own.clock.of(queue), shared_name});
  return race;
}

}  // namespace giz::check

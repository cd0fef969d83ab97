#include "core/src/recording/branches.hpp"

#include <map>

namespace giz::core {
namespace {

/// The uses of each address. An entry reaches up to the next.
class UsesByAddress {
 public:
  /// Notes a use, and adds those that it conflicts with to `conflicts`.
  void touch(const Command::Touch& touch, Point at, Points& conflicts) {
    if (touch.range.begin >= touch.range.end) return;
    const auto first = cut_at(touch.range.begin), end = cut_at(touch.range.end);
    for (auto part = first; part != end; ++part) {
      part->second.for_each_conflict(touch.writes, [&](Point use) { add_point(conflicts, use); });
      part->second.note(at, touch.writes);
    }
    if (touch.writes) parts_.erase(std::next(first), end);
  }

 private:
  using Parts = std::map<std::uint64_t, Uses>;

  Parts::iterator cut_at(std::uint64_t address) {
    return parts_.try_emplace(address, std::prev(parts_.upper_bound(address))->second).first;
  }

  Parts parts_ = {{0, {}}};
};

}  // namespace

Dependencies dependencies_of(const Commands& commands) {
  if (std::ranges::all_of(commands, [&](const Command& command) { return command.stream == commands[0].stream; }))
    return {};
  // Here a ticket is a command's position, counted from 1.
  Dependencies dependencies;
  UsesByAddress uses;
  Point last_opaque;
  Points ends;
  std::map<std::pair<int, int>, Ticket> awaited;
  for (const Command& command : commands) {
    const Point here = {command.stream, dependencies.size() + 1};
    Points conflicts = command.is_opaque ? ends : Points{last_opaque};
    for (const Command::Touch& touch : command.touches) uses.touch(touch, here, conflicts);
    std::erase_if(conflicts, [&](Point point) { return point.stream == here.stream; });
    if (const auto last = std::ranges::find(ends, here.stream, &Point::stream); last != ends.end())
      conflicts.push_back(*last);

    std::vector<std::uint32_t>& after = dependencies.emplace_back();
    for (const Point point : conflicts) {
      Ticket& known = awaited[{here.stream, point.stream}];
      if (point.ticket > known) after.push_back(static_cast<std::uint32_t>((known = point.ticket) - 1));
    }
    add_point(ends, here);
    if (command.is_opaque) last_opaque = here;
  }
  return dependencies;
}

}  // namespace giz::core

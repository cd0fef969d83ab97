// The bytes that one piece of work reads and writes.
#pragma once

#include <algorithm>
#include <map>

#include "plugins/check/src/address_range.hpp"

namespace giz::check {

/// Ranges that neither touch nor overlap, as the end of each by its start.
class AddressSet {
 public:
  void add(AddressRange range) {
    if (range.empty()) return;
    auto part = ends_.upper_bound(range.begin);
    if (part != ends_.begin() && std::prev(part)->second >= range.begin) {
      --part;
    } else {
      part = ends_.emplace_hint(part, range.begin, range.end);
    }
    part->second = std::max(part->second, range.end);
    for (auto next = std::next(part); next != ends_.end() && next->first <= part->second; next = ends_.erase(next))
      part->second = std::max(part->second, next->second);
  }

  [[nodiscard]] auto begin() const { return ends_.begin(); }
  [[nodiscard]] auto end() const { return ends_.end(); }

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;
};

struct Footprint {
  AddressSet reads = {}, writes = {};
};

}  // namespace giz::check

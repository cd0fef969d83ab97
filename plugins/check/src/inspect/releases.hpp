// Happens-before through atomics with a memory order, which alone reaches from one cluster to another.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <map>
#include <vector>

#include "plugins/check/src/inspect/clock.hpp"

namespace giz::check {

/// A clock speaks of one cluster. So each release keeps its thread's, and whoever comes after it holds its number.
class Releases {
 public:
  explicit Releases(const ir::Program& program);

  /// Whether the program has any.
  [[nodiscard]] bool may_occur() const { return may_occur_; }

  /// A thread of that cluster has run an atomic on the element at `address`.
  void synchronize(Knowledge& thread, std::uint32_t cluster, std::uint64_t address, MemoryOrder order);

  /// Whether the thread comes after a release that came after that epoch of that cluster.
  [[nodiscard]] bool tell_of(const Knowledge& thread, std::uint32_t cluster, Epoch epoch) const;

 private:
  struct Release {
    std::uint32_t cluster;
    Knowledge known;
  };

  bool may_occur_;
  /// By number, and so by cluster.
  std::vector<Release> releases_;
  /// What an acquire of the element at each address comes after. A plain store need not clear it: unless it races, it
  /// comes between those releases and the acquire.
  std::map<std::uint64_t, ReleaseSet> offered_;
};

}  // namespace giz::check

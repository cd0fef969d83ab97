// The order that atomics on buffers make, which is the only one between clusters.
#pragma once

#include <cstdint>
#include <deque>
#include <queue>
#include <unordered_map>
#include <vector>

#include "plugins/check/src/inspect/clock.hpp"

namespace giz::check {

/// A clock with a place for every thread of a run would be far too large. So each atomic is a node that points at those
/// before it, and the graph is searched only when two accesses conflict.
class ReleaseGraph {
 public:
  ReleaseGraph() : nodes_(1) {}

  /// Clusters count from 0, in the order in which they run.
  void begin_cluster(std::uint32_t cluster);
  /// An atomic at that address, after which all that its thread knows is known to those who acquire the result.
  [[nodiscard]] ReleaseId release(std::uint64_t address, const Knowledge& thread);
  [[nodiscard]] ReleaseId join(ReleaseId a, ReleaseId b);
  /// Whether having acquired `root` puts that epoch of that cluster in the past.
  [[nodiscard]] bool includes(ReleaseId root, std::uint32_t cluster, Epoch epoch);

 private:
  struct Node {
    /// Without a clock in a node that only joins two others.
    Knowledge knowledge;
    ReleaseId before = 0;
    std::uint32_t cluster = 0;
  };

  /// Goes from newer nodes to older ones, and only as far as the questions so far needed.
  struct Search {
    std::priority_queue<ReleaseId> frontier;
    std::unordered_map<std::uint32_t, std::vector<ReleaseId>> found_by_cluster;
  };

  ReleaseId add(Node node);
  void forget_searches();

  std::uint32_t cluster_ = 0;
  std::deque<Node> nodes_;
  std::unordered_map<std::uint64_t, ReleaseId> latest_by_address_;
  std::unordered_map<ReleaseId, Search> searches_;
  std::size_t searched_nodes_ = 0;
};

}  // namespace giz::check

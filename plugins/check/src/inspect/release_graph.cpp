#include "plugins/check/src/inspect/release_graph.hpp"

#include <algorithm>
#include <utility>

namespace giz::check {
namespace {

/// Bounds the memory of searches that are kept for the next question.
constexpr std::size_t most_searched_nodes = 1 << 20;

}  // namespace

void ReleaseGraph::begin_cluster(std::uint32_t cluster) {
  cluster_ = cluster;
  forget_searches();
}

ReleaseId ReleaseGraph::release(std::uint64_t address, const Knowledge& thread) {
  ReleaseId& latest = latest_by_address_[address];
  return latest = add({thread, latest, cluster_});
}

ReleaseId ReleaseGraph::join(ReleaseId a, ReleaseId b) {
  if (a == 0 || b == 0 || a == b) return std::max(a, b);
  return add({{.common = nullptr, .acquired = a}, b, cluster_});
}

bool ReleaseGraph::includes(ReleaseId root, std::uint32_t cluster, Epoch epoch) {
  if (root == 0) return false;
  if (searched_nodes_ > most_searched_nodes) forget_searches();
  const auto [entry, is_new] = searches_.try_emplace(root);
  auto& [frontier, found_by_cluster] = entry->second;
  if (is_new) frontier.push(root);

  const auto covers = [&](ReleaseId id) { return nodes_[id].knowledge.includes(epoch); };
  if (std::ranges::any_of(found_by_cluster[cluster], covers)) return true;
  while (!frontier.empty() && nodes_[frontier.top()].cluster >= cluster) {
    const ReleaseId id = frontier.top();
    while (!frontier.empty() && frontier.top() == id) frontier.pop();
    ++searched_nodes_;
    const Node& node = nodes_[id];
    const Clock* const clock = node.knowledge.common.get();
    for (const ReleaseId older : {node.before, node.knowledge.acquired, clock != nullptr ? clock->acquired : 0})
      if (older != 0) frontier.push(older);
    if (clock == nullptr) continue;
    found_by_cluster[node.cluster].push_back(id);
    if (node.cluster == cluster && covers(id)) return true;
  }
  return false;
}

ReleaseId ReleaseGraph::add(Node node) {
  nodes_.push_back(std::move(node));
  return static_cast<ReleaseId>(nodes_.size() - 1);
}

void ReleaseGraph::forget_searches() {
  if (!searches_.empty()) searches_ = {};
  searched_nodes_ = 0;
}

}  // namespace giz::check

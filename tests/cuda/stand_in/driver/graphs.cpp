// The stand-in's graphs.
#include <algorithm>
#include <set>

#include "tests/cuda/stand_in/state.hpp"

namespace giz::stand_in {
namespace {

Node& node_in(Graph& graph, cu::GraphNode handle) {
  const auto found = std::ranges::find(graph.nodes, handle, &Node::handle);
  require(found != graph.nodes.end(), "the node is not in the graph");
  return *found;
}

void add_edge(Graph& graph, cu::GraphNode from, Node& to) {
  node_in(graph, from);
  require(from != to.handle && std::ranges::count(to.after, from) == 0, "the edge is a loop or exists already");
  to.after.push_back(from);
}

cu::GraphNode add_node(cu::Graph handle, const cu::GraphNode* after, std::size_t count, Node node) {
  Graph& graph = find(state().graphs, handle);
  require(count == 0 || after != nullptr, "the dependencies are missing");
  node.handle = reinterpret_cast<cu::GraphNode>(next_handle());
  for (std::size_t at = 0; at < count; ++at) add_edge(graph, after[at], node);
  return graph.nodes.emplace_back(std::move(node)).handle;
}

/// Of the nodes that may run, the newest goes first, so that a missing edge shows.
std::vector<Work> in_running_order(const Graph& graph) {
  std::vector<Work> steps;
  std::set<cu::GraphNode> done;
  const auto is_done = [&](cu::GraphNode node) { return done.contains(node); };
  while (done.size() < graph.nodes.size()) {
    const auto next = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [&](const Node& node) {
      return !is_done(node.handle) && std::ranges::all_of(node.after, is_done);
    });
    require(next != graph.nodes.rend(), "the graph has a cycle");
    done.insert(next->handle);
    if (next->kernel) steps.push_back(to_work(*next->kernel));
    steps.insert(steps.end(), next->other_work.begin(), next->other_work.end());
  }
  return steps;
}

}  // namespace

extern "C" {

Result cuGraphCreate(cu::Graph* graph, unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    *graph = add(state().graphs, Graph{});
  });
}

Result cuGraphDestroy(cu::Graph graph) {
  return serve(__func__, [&] { remove(state().graphs, graph); });
}

Result cuGraphAddKernelNode(cu::GraphNode* node, cu::Graph graph, const cu::GraphNode* after, std::size_t count,
                            const cu::KernelNodeParameters* kernel) {
  return serve(__func__, [&] {
    KernelRun run = prepare_kernel(kernel->function, {kernel->grid, kernel->block, kernel->shared_bytes},
                                   kernel->arguments, kernel->extra);
    run.facts.in_graph = true;
    *node = add_node(graph, after, count, {.kernel = std::move(run)});
  });
}

Result cuGraphAddChildGraphNode(cu::GraphNode* node, cu::Graph graph, const cu::GraphNode* after, std::size_t count,
                                cu::Graph child_handle) {
  return serve(__func__, [&] {
    const Graph& child = find(state().graphs, child_handle);
    require(!child.allocates, "the child has allocation nodes", Result::not_supported);
    *node = add_node(graph, after, count, {.other_work = in_running_order(child)});
  });
}

Result cuGraphAddDependencies_v2(cu::Graph handle, const cu::GraphNode* from, const cu::GraphNode* to,
                                 const cu::GraphEdge* edges, std::size_t count) {
  return serve(__func__, [&] {
    Graph& graph = find(state().graphs, handle);
    for (std::size_t at = 0; at < count; ++at) {
      Node& later = node_in(graph, to[at]);
      add_edge(graph, from[at], later);
      if (edges == nullptr || edges[at].type == 0) continue;
      require(edges[at].type == 1 && edges[at].from_port == 1 && edges[at].to_port == 0, "the edge's ports are wrong");
      require(later.kernel && node_in(graph, from[at]).kernel, "a programmatic edge must join two kernels");
      start_early(*later.kernel);
    }
  });
}

Result cuGraphKernelNodeSetAttribute(cu::GraphNode handle, cu::LaunchAttributeId id,
                                     const cu::LaunchAttributeValue* value) {
  return serve(__func__, [&] {
    require(id == cu::LaunchAttributeId::cluster_dimension, "nodes have no such attribute");
    for (auto& row : state().graphs)
      for (Node& node : row.second.nodes)
        if (node.handle == handle && node.kernel) return set_cluster(*node.kernel, *value);
    require(false, "there is no such kernel node");
  });
}

Result cuGraphInstantiateWithFlags(cu::GraphExec* exec, cu::Graph graph, std::uint64_t flags) {
  return serve(__func__, [&] {
    require(flags == 0, "a flag is unknown");
    const Graph& source = find(state().graphs, graph);
    *exec = add(state().graph_execs, GraphExec{.steps = in_running_order(source), .retained = source.retained});
  });
}

Result cuGraphExecDestroy(cu::GraphExec exec) {
  return serve(__func__, [&] { remove(state().graph_execs, exec); });
}

Result cuGraphUpload(cu::GraphExec exec, cu::Stream stream) {
  return serve(__func__, [&] {
    find(state().graph_execs, exec);
    find(state().streams, stream);
  });
}

Result cuGraphLaunch(cu::GraphExec exec, cu::Stream stream) {
  return serve(__func__, [&] {
    require(find(state().streams, stream).capture == nullptr, "a graph cannot be launched into a capture",
            Result::stream_capture_unsupported);
    const GraphExec& launched = find(state().graph_execs, exec);
    for (const Work& step : launched.steps) enqueue(stream, step);
    if (!launched.retained.empty()) enqueue(stream, [retained = launched.retained] {});
  });
}

Result cuUserObjectCreate(cu::UserObject* object, void* data, cu::HostFunction destroy, unsigned count,
                          unsigned flags) {
  return serve(__func__, [&] {
    require(count == 1 && flags == cu::user_object_without_sync, "the count is not 1, or the flag is missing");
    *object = reinterpret_cast<cu::UserObject>(next_handle());
    state().user_objects[*object] = {data, destroy};
  });
}

Result cuUserObjectRelease(cu::UserObject object, unsigned count) {
  return serve(__func__,
               [&] { require(count == state().user_objects.erase(object), "the caller has no such reference"); });
}

Result cuGraphRetainUserObject(cu::Graph graph, cu::UserObject object, unsigned count, unsigned flags) {
  return serve(__func__, [&] {
    require(count == 1 && flags == 0, "the stand-in takes one new reference");
    find(state().graphs, graph).retained.push_back(find_anywhere(state().user_objects, object));
  });
}

}  // extern "C"
}  // namespace giz::stand_in

#include "plugins/cuda/src/device/graphs.hpp"

#include <span>

#include "plugins/common/src/streams/queue.hpp"
#include "plugins/cuda/src/device/kernel.hpp"

namespace giz::cuda {
namespace {

/// A graph whose nodes run one after the other.
class Chain {
 public:
  explicit Chain(DeviceContext& context)
      : context_(context),
        driver_(context.driver()),
        graph_(make_owned(context, driver_.graph_create, driver_.graph_destroy, 0U)) {}

  void append_launch(const plugin::Launch& launch) {
    CudaKernel& kernel = kernel_of(launch);
    if (kernel.starts_early(launch) && ends_in_kernel_ && driver_.graph_add_edges) {
      // This edge takes the place of the ordinary one: two nodes may have only one between them.
      const cu::GraphNode node = kernel.add_to(graph_.get(), {}, launch);
      context_.check(driver_.graph_add_edges, graph_.get(), &last_, &node, &cu::programmatic_edge, std::size_t{1});
      last_ = node;
    } else {
      last_ = kernel.add_to(graph_.get(), end(), launch);
    }
    ends_in_kernel_ = true;
  }

  /// The child is copied.
  void append_child(cu::Graph child) {
    cu::GraphNode node = nullptr;
    context_.check(driver_.graph_add_child, &node, graph_.get(), end().data(), end().size(), child);
    last_ = node;
    ends_in_kernel_ = false;
  }

  [[nodiscard]] Owned<cu::GraphExec> instantiate() const {
    return make_owned(context_, driver_.graph_instantiate, driver_.graph_exec_destroy, graph_.get(), std::uint64_t{0});
  }

 private:
  /// What the next node waits for.
  [[nodiscard]] List<cu::GraphNode> end() const {
    return last_ == nullptr ? std::span<const cu::GraphNode>() : std::span(&last_, 1);
  }

  DeviceContext& context_;
  const Driver& driver_;
  Owned<cu::Graph> graph_;
  cu::GraphNode last_ = nullptr;
  bool ends_in_kernel_ = false;
};

}  // namespace

Status CudaGraphs::record(ir::Table<plugin::Command> commands, plugin::Recording*& recording) noexcept {
  return context_.run([&] {
    Chain chain(context_);
    for (const plugin::Command& command : commands) {
      if (const plugin::Launch* const launch = command.launch()) {
        chain.append_launch(*launch);
      } else if (const plugin::VendorProduct& product = *command.product(); product.m != 0 && product.n != 0) {
        chain.append_child(blas_.capture(product).get());
      }
    }
    Owned<cu::GraphExec> graph = chain.instantiate();
    context_.check(context_.driver().graph_upload, graph.get(), stream_);  // Otherwise the first replay pays for it.
    using Recording = streams::Recording<DeviceContext, cu::GraphExec>;
    recording = std::make_unique<Recording>(context_, stream_, std::move(graph)).release();
  });
}

}  // namespace giz::cuda

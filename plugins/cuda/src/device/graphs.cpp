#include "plugins/cuda/src/device/graphs.hpp"

#include <atomic>
#include <memory>
#include <tuple>

#include "plugins/common/src/streams/collectives.hpp"
#include "plugins/cuda/src/device/kernel.hpp"

namespace giz::cuda {
namespace {

using GraphRecording = streams::Recording<DeviceContext>;

class GraphBuilder {
 public:
  explicit GraphBuilder(DeviceContext& context)
      : context_(context),
        driver_(context.driver()),
        graph_(make_owned(context, driver_.graph_create, driver_.graph_destroy, 0U)) {}

  void add_launch(const plugin::Command& command) {
    const plugin::Launch& launch = *command.launch();
    const std::vector<cu::GraphNode>& before = nodes_.before(command);
    CudaKernel& kernel = kernel_of(launch);
    if (kernel.starts_early(launch) && command.after == nullptr && ends_in_kernel_ && driver_.graph_add_edges) {
      // This edge takes the place of the ordinary one: two nodes may have only one between them.
      const cu::GraphNode node = kernel.add_to(graph_.get(), {}, launch);
      context_.check(driver_.graph_add_edges, graph_.get(), before.data(), &node, &cu::programmatic_edge,
                     std::size_t{1});
      nodes_.add(node);
    } else {
      nodes_.add(kernel.add_to(graph_.get(), before, launch));
    }
    ends_in_kernel_ = true;
  }

  /// The child is copied.
  void add_child(const plugin::Command& command, cu::Graph child) {
    const std::vector<cu::GraphNode>& before = nodes_.before(command);
    cu::GraphNode node = nullptr;
    context_.check(driver_.graph_add_child, &node, graph_.get(), before.data(), before.size(), child);
    nodes_.add(node);
    ends_in_kernel_ = false;
  }

  [[nodiscard]] Owned<cu::Graph> finish() { return std::move(graph_); }

 private:
  DeviceContext& context_;
  const Driver& driver_;
  Owned<cu::Graph> graph_;
  streams::CommandNodes<cu::GraphNode> nodes_;
  bool ends_in_kernel_ = false;
};

/// Reached once the driver has let go of a user object.
class ReleaseFence final : public plugin::Fence {
 public:
  /// The object has one reference, which is the caller's.
  [[nodiscard]] cu::UserObject make_object(DeviceContext& context) const {
    const cu::HostFunction on_release = [](void* flag) { **std::unique_ptr<Flag>(static_cast<Flag*>(flag)) = true; };
    auto drivers = std::make_unique<Flag>(is_released_);
    cu::UserObject object = nullptr;
    context.check(context.driver().user_object_create, &object, drivers.get(), on_release, 1U,
                  cu::user_object_without_sync);
    std::ignore = drivers.release();
    return object;
  }

  Status poll(bool& reached) noexcept override {
    reached = *is_released_;
    return {};
  }
  Status wait() noexcept override {
    return plugin::fail(FailureKind::usage, "the end of a graph cannot be waited for");
  }
  void destroy() noexcept override { delete this; }

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;
  Flag is_released_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace

Status CudaGraphs::record(ir::Table<plugin::Command> commands, plugin::Recording*& recording) noexcept {
  return context_.run([&] {
    GraphBuilder builder(context_);
    for (const plugin::Command& command : commands) {
      if (command.launch() != nullptr) {
        builder.add_launch(command);
      } else if (const plugin::Recording* const captured = command.captured()) {
        builder.add_child(command, static_cast<const GraphRecording*>(captured)->graph());
      } else if (const plugin::Collective* const collective = command.collective()) {
        builder.add_child(command, streams::Communicator<DeviceContext>::capture(*collective).get());
      } else if (const plugin::VendorProduct& product = *command.product(); product.m != 0 && product.n != 0) {
        builder.add_child(command, blas_.capture(product).get());
      }
    }
    auto made = std::make_unique<GraphRecording>(context_, selected_, builder.finish());
    const streams::BesideCaptures beside(context_);
    context_.check(context_.driver().graph_upload, made->executable(), selected_);  // Or the first replay pays for it.
    recording = made.release();
  });
}

plugin::Fence* CudaGraphs::add_to_capture(cu::Stream stream, plugin::Recording& recording) {
  const Driver& driver = context_.driver();
  cu::CaptureStatus status = {};
  cu::Graph graph = nullptr;
  const cu::GraphNode* before = nullptr;
  std::size_t count = 0;
  context_.check(driver.stream_get_capture, stream, &status, nullptr, &graph, &before, &count);
  if (status != cu::CaptureStatus::active)
    throw_failed(FailureKind::usage, "replay: an earlier call has spoilt the capture of this stream. End it.");

  auto fence = std::make_unique<ReleaseFence>();
  const cu::UserObject object = fence->make_object(context_);
  const cu::Result retained = driver.graph_retain(graph, object, 1U, 0U);
  driver.user_object_release(object, 1U);
  if (retained != cu::Result::success) throw context_.failure(driver.graph_retain.symbol, retained);
  cu::GraphNode node = nullptr;
  context_.check(driver.graph_add_child, &node, graph, before, count, static_cast<GraphRecording&>(recording).graph());
  context_.check(driver.stream_set_capture_end, stream, &node, std::size_t{1}, cu::set_capture_dependencies);
  return fence.release();
}

}  // namespace giz::cuda

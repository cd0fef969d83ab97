// Graphs that can be launched, and capturing a stream into one.
#pragma once

#include <giz/plugin/queues.hpp>

#include "plugins/common/src/streams/queue.hpp"

namespace giz::streams {

template <class Context>
using GraphOf = typename Context::Driver::Graph;

/// A graph, which runs on the device's selected stream or is part of another graph.
template <class Context>
class Recording final : public plugin::Recording {
 public:
  Recording(Context& context, const StreamOf<Context>& selected, Owned<Context, GraphOf<Context>> graph)
      : context_(context), selected_(selected), graph_(std::move(graph)) {}

  Status replay() noexcept override {
    return context_.run([&] { context_.check(context_.driver().graph_launch, executable(), selected_); });
  }
  void destroy() noexcept override { delete this; }

  [[nodiscard]] GraphOf<Context> graph() const { return graph_.get(); }
  /// It is made on first use, since a part of another graph may never need one.
  auto executable() {
    const auto& driver = context_.driver();
    if (executable_.get() == nullptr)
      executable_ = make_owned(context_, driver.graph_instantiate, driver.graph_exec_destroy, graph(), 0U);
    return executable_.get();
  }

 private:
  Context& context_;
  const StreamOf<Context>& selected_;
  Owned<Context, GraphOf<Context>> graph_;
  Owned<Context, typename Context::Driver::GraphExec> executable_;
};

/// A stream of ours while it is captured. The relaxed mode lets a library load its kernels on first use, and other
/// threads allocate meanwhile.
template <class Context>
class Capturing {
 public:
  Capturing(Context& context, StreamOf<Context> stream) : context_(context), stream_(stream) {
    context.check(context.driver().stream_begin_capture, stream, Context::Driver::CaptureMode::relaxed);
  }
  Capturing(const Capturing&) = delete;
  Capturing& operator=(const Capturing&) = delete;
  ~Capturing() {
    if (stream_ != nullptr) context_.clean_up([&] { static_cast<void>(finish()); });
  }

  [[nodiscard]] Owned<Context, GraphOf<Context>> finish() {
    const auto& driver = context_.driver();
    GraphOf<Context> graph = nullptr;
    context_.check(driver.stream_end_capture, std::exchange(stream_, nullptr), &graph);
    return {context_, driver.graph_destroy, graph};
  }

 private:
  Context& context_;
  StreamOf<Context> stream_;
};

template <class Context>
class Capture final : public plugin::Capture {
 public:
  Capture(Context& context, const StreamOf<Context>& selected)
      : context_(context), selected_(selected), stream_(create_stream(context)), capturing_(context, stream_.get()) {}

  [[nodiscard]] std::uint64_t stream() const noexcept override {
    return reinterpret_cast<std::uintptr_t>(stream_.get());
  }
  Status finish(plugin::Recording*& recording) noexcept override {
    return context_.run(
        [&] { recording = std::make_unique<Recording<Context>>(context_, selected_, capturing_.finish()).release(); });
  }
  void destroy() noexcept override { delete this; }

 private:
  Context& context_;
  const StreamOf<Context>& selected_;
  Owned<Context, StreamOf<Context>> stream_;
  Capturing<Context> capturing_;
};

/// The nodes of a graph's commands so far, and what the next one waits for.
template <class Node>
class CommandNodes {
 public:
  [[nodiscard]] const std::vector<Node>& before(const plugin::Command& command) {
    before_.clear();
    if (command.after == nullptr && !nodes_.empty()) before_.push_back(nodes_.back());
    if (command.after != nullptr)
      for (const std::uint32_t position : *command.after) before_.push_back(nodes_.at(position));
    return before_;
  }
  void add(Node node) { nodes_.push_back(node); }

 private:
  std::vector<Node> nodes_, before_;
};

}  // namespace giz::streams

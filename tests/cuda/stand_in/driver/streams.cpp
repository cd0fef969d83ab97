// The stand-in's streams, events and copies.
#include "tests/cuda/stand_in/state.hpp"

namespace giz::stand_in {
namespace {

thread_local cu::CaptureMode thread_capture_mode = cu::CaptureMode::global;

void run_next(Stream& stream) {
  const Work work = std::move(stream.pending.front());
  stream.pending.pop_front();
  work();
}

/// Runs no more than it must, so that a missing wait shows.
void reach(const Mark& mark) {
  while (!mark.reached) run_next(find_anywhere(state().streams, mark.stream));
}

Stream& stream_outside_capture(cu::Stream handle) {
  Stream& stream = find(state().streams, handle);
  require(stream.capture == nullptr, "the stream is capturing", Result::stream_capture_unsupported);
  return stream;
}

void finish(cu::Stream handle) {
  Stream& stream = stream_outside_capture(handle);
  while (!stream.pending.empty()) run_next(stream);
}

Mark& mark_of(cu::Event handle) {
  const Event& event = find_anywhere(state().events, handle);
  require(event.mark != nullptr, "the event was never recorded", Result::invalid_handle);
  return *event.mark;
}

/// Both sides are checked now, and again when the copy runs.
template <class Copy>
void queue_copy(cu::Address device, const void* host, std::size_t bytes, cu::Stream stream, Copy copy) {
  const auto host_address = reinterpret_cast<cu::Address>(host);
  const bool pinned = allocation_at(host_address).first != nullptr;
  if (!pinned) ++state().pageable_copies;
  const auto checked = [=, card = current_card()] {
    require(host != nullptr, "the host memory is null");
    if (pinned) device_bytes(card, host_address, bytes);
    return device_bytes(card, device, bytes);
  };
  checked();
  enqueue(stream, [=] { copy(checked()); });
}

}  // namespace

void enqueue(cu::Stream handle, Work work) {
  Stream& stream = find(state().streams, handle);
  if (stream.capture == nullptr) {
    stream.pending.emplace_back([work = std::move(work)] {
      ++state().microseconds;
      work();
    });
    return;
  }
  const auto node = reinterpret_cast<cu::GraphNode>(next_handle());
  state()
      .graphs.at(stream.capture)
      .nodes.push_back({node, std::exchange(stream.capture_end, {node}), {}, {std::move(work)}});
}

void require_no_global_capture() {
  for (const auto& [handle, stream] : state().streams)
    require(stream.capture == nullptr || !stream.captures_globally || thread_capture_mode == cu::CaptureMode::relaxed,
            "a stream is being captured in the global mode", Result::stream_capture_unsupported);
}

extern "C" {

Result cuStreamCreate(cu::Stream* stream, unsigned flags) {
  return serve(__func__, [&] {
    require(flags == cu::stream_non_blocking, "the stream would wait for the legacy one");
    *stream = add(state().streams, Stream{});
  });
}

Result cuStreamDestroy_v2(cu::Stream stream) {
  return serve(__func__, [&] {
    finish(stream);
    remove(state().streams, stream);
  });
}

Result cuStreamSynchronize(cu::Stream stream) {
  return serve(__func__, [&] {
    require_no_global_capture();
    finish(stream);
  });
}

Result cuStreamWaitEvent(cu::Stream stream, cu::Event event, unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    mark_of(event);
    stream_outside_capture(stream).pending.emplace_back([mark = state().events.at(event).mark] { reach(*mark); });
  });
}

Result cuStreamBeginCapture_v2(cu::Stream stream, cu::CaptureMode mode) {
  return serve(__func__, [&] {
    Stream& capturing = stream_outside_capture(stream);
    capturing.capture = add(state().graphs, Graph{});
    capturing.capture_end.clear();
    capturing.captures_globally = mode == cu::CaptureMode::global;
  });
}

Result cuStreamEndCapture(cu::Stream stream, cu::Graph* graph) {
  return serve(__func__, [&] {
    *graph = std::exchange(find(state().streams, stream).capture, nullptr);
    require(*graph != nullptr, "the stream is not capturing", Result::illegal_state);
  });
}

Result cuStreamGetCtx(cu::Stream stream, cu::Context* context) {
  return serve(__func__, [&] {
    if (reinterpret_cast<std::uintptr_t>(stream) == cu::legacy_stream)
      state().streams.try_emplace(stream, Stream{.card = current_card()});
    *context = handle_of(find_anywhere(state().streams, stream).card);
  });
}

Result cuStreamIsCapturing(cu::Stream stream, cu::CaptureStatus* status) {
  return serve(__func__, [&] {
    *status = find(state().streams, stream).capture != nullptr ? cu::CaptureStatus::active : cu::CaptureStatus::none;
  });
}

Result cuStreamGetCaptureInfo_v2(cu::Stream handle, cu::CaptureStatus* status, std::uint64_t* /*id*/, cu::Graph* graph,
                                 const cu::GraphNode** end, std::size_t* count) {
  return serve(__func__, [&] {
    const Stream& stream = find(state().streams, handle);
    *status = stream.capture != nullptr ? cu::CaptureStatus::active : cu::CaptureStatus::none;
    *graph = stream.capture;
    *end = stream.capture_end.data();
    *count = stream.capture_end.size();
  });
}

Result cuStreamUpdateCaptureDependencies(cu::Stream handle, cu::GraphNode* nodes, std::size_t count, unsigned flags) {
  return serve(__func__, [&] {
    Stream& stream = find(state().streams, handle);
    require(stream.capture != nullptr, "the stream is not capturing", Result::illegal_state);
    if (flags == cu::set_capture_dependencies) stream.capture_end.clear();
    stream.capture_end.insert(stream.capture_end.end(), nodes, nodes + count);
  });
}

Result cuThreadExchangeStreamCaptureMode(cu::CaptureMode* mode) {
  std::swap(*mode, thread_capture_mode);
  return Result::success;
}

Result cuEventCreate(cu::Event* event, unsigned flags) {
  return serve(__func__, [&] {
    require(flags < 4, "a flag is unknown");
    *event = add(state().events, Event{.timed = (flags & cu::event_without_timing) == 0});
  });
}

Result cuEventDestroy_v2(cu::Event event) {
  return serve(__func__, [&] { remove(state().events, event); });
}

Result cuEventRecord(cu::Event event, cu::Stream stream) {
  return serve(__func__, [&] {
    const auto mark = find(state().events, event).mark = std::make_shared<Mark>(Mark{.stream = stream});
    stream_outside_capture(stream).pending.emplace_back([mark] {
      mark->reached = true;
      mark->microseconds = state().microseconds;
    });
  });
}

Result cuEventQuery(cu::Event event) {
  return serve(__func__, [&] {
    // A real device gets there by itself, so a caller that keeps asking must not starve.
    require_no_global_capture();
    Mark& mark = mark_of(event);
    if (!mark.reached && !std::exchange(mark.polled, true)) give(Result::not_ready);
    reach(mark);
  });
}

Result cuEventSynchronize(cu::Event event) {
  return serve(__func__, [&] {
    require_no_global_capture();
    reach(mark_of(event));
  });
}

Result cuEventElapsedTime(float* milliseconds, cu::Event start, cu::Event end) {
  return serve(__func__, [&] {
    for (const cu::Event event : {start, end}) {
      require(find(state().events, event).timed, "the event keeps no time", Result::invalid_handle);
      require(mark_of(event).reached, "the event has not been reached", Result::not_ready);
    }
    *milliseconds = static_cast<float>(mark_of(end).microseconds - mark_of(start).microseconds) / 1000;
  });
}

Result cuMemcpyHtoDAsync_v2(cu::Address to, const void* from, std::size_t bytes, cu::Stream stream) {
  return serve(__func__, [&] {
    queue_copy(to, from, bytes, stream, [=](std::byte* device) { std::memcpy(device, from, bytes); });
  });
}

Result cuMemcpyDtoHAsync_v2(void* to, cu::Address from, std::size_t bytes, cu::Stream stream) {
  return serve(__func__, [&] {
    queue_copy(from, to, bytes, stream, [=](const std::byte* device) { std::memcpy(to, device, bytes); });
  });
}

Result cuMemcpyPeerAsync(cu::Address to, cu::Context to_context, cu::Address from, cu::Context from_context,
                         std::size_t bytes, cu::Stream stream) {
  return serve(__func__, [&] {
    const int target = card_with(to_context), source = card_with(from_context);
    state().direct_copies += static_cast<int>(std::ranges::count(state().contexts[target].peers, source));
    enqueue(stream, [=] { std::memcpy(device_bytes(target, to, bytes), device_bytes(source, from, bytes), bytes); });
  });
}

Result cuMemsetD8Async(cu::Address to, unsigned char value, std::size_t bytes, cu::Stream stream) {
  return serve(__func__, [&] {
    const int card = current_card();
    device_bytes(card, to, bytes);
    enqueue(stream, [=] { std::memset(device_bytes(card, to, bytes), value, bytes); });
  });
}

}  // extern "C"
}  // namespace giz::stand_in

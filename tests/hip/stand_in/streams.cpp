// The stand-in's streams, events and copies.
#include <cstring>
#include <utility>

#include "tests/hip/stand_in/runtime.hpp"

namespace giz::hip::stand_in {
namespace {

void run_oldest(Stream& stream) {
  const Task task = std::move(stream.front());
  stream.pop_front();
  ++runtime().microseconds;
  task();
}

void finish(Stream& stream) {
  while (!stream.empty()) run_oldest(stream);
}

/// Runs no more than it must.
void reach(const Mark& mark) {
  while (!mark.reached_at) run_oldest(*mark.stream.lock());
}

const std::shared_ptr<Mark>& mark_of(abi::Event event) {
  const auto found = runtime().events.rows.find(event);  // Any card's will do.
  require(found != runtime().events.rows.end() && found->second.second.mark != nullptr,
          "the event is not alive, or was never recorded", Result::invalid_handle);
  return found->second.second.mark;
}

void enqueue_copy(abi::Stream stream, void* to, const void* from, std::size_t bytes, abi::Address on_device) {
  require(card_reaches(current_card(), on_device, bytes), "the copy leaves the card's memory");
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

}  // namespace

void enqueue(abi::Stream stream, Task task) {
  const auto capture = runtime().captures.find(stream);
  if (capture == runtime().captures.end()) return runtime().streams.at(stream)->push_back(std::move(task));
  Graph& nodes = runtime().graphs.at(capture->second);
  nodes.push_back({std::move(task), std::vector<std::size_t>(nodes.empty() ? 0 : 1, nodes.size() - 1)});
}

void finish_card() {
  for (const auto& [handle, row] : runtime().streams.rows)
    if (row.first == current_card()) finish(*row.second);
}

Result hipStreamCreateWithFlags(abi::Stream* stream, unsigned flags) {
  return serve(__func__, [&] {
    require(flags == abi::stream_non_blocking, "such a stream waits for other code's null stream");
    *stream = runtime().streams.add(std::make_shared<Stream>());
  });
}

Result hipStreamSynchronize(abi::Stream stream) {
  return serve(__func__, [&] {
    require(!runtime().captures.contains(stream), "the stream is being captured");
    finish(*runtime().streams.at(stream));
  });
}

Result hipStreamDestroy(abi::Stream stream) {
  return serve(__func__, [&] {
    finish(*runtime().streams.at(stream));
    runtime().streams.remove(stream);
  });
}

Result hipStreamWaitEvent(abi::Stream stream, abi::Event event, unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    enqueue(stream, [mark = mark_of(event)] { reach(*mark); });
  });
}

Result hipStreamBeginCapture(abi::Stream stream, abi::CaptureMode /*mode*/) {
  return serve(__func__, [&] {
    runtime().streams.at(stream);
    require(!runtime().captures.contains(stream), "the stream is being captured already");
    runtime().captures[stream] = runtime().graphs.add({});
  });
}

Result hipStreamEndCapture(abi::Stream stream, abi::Graph* graph) {
  return serve(__func__, [&] {
    require(runtime().captures.contains(stream), "the stream is not being captured");
    *graph = runtime().captures.extract(stream).mapped();
  });
}

Result hipStreamIsCapturing(abi::Stream stream, abi::CaptureStatus* status) {
  return serve(__func__, [&] {
    runtime().streams.at(stream);
    *status = runtime().captures.contains(stream) ? abi::CaptureStatus::active : abi::CaptureStatus::none;
  });
}

Result hipThreadExchangeStreamCaptureMode(abi::CaptureMode* mode) {
  thread_local abi::CaptureMode own = abi::CaptureMode::global;
  std::swap(*mode, own);
  return Result::success;
}

Result hipEventCreateWithFlags(abi::Event* event, unsigned flags) {
  return serve(__func__, [&] { *event = runtime().events.add({(flags & abi::event_without_timing) == 0}); });
}

Result hipEventDestroy(abi::Event event) {
  return serve(__func__, [&] { runtime().events.remove(event); });
}

Result hipEventRecord(abi::Event event, abi::Stream stream) {
  return serve(__func__, [&] {
    require(!runtime().captures.contains(stream), "the event would become part of a capture");
    const auto mark = std::make_shared<Mark>(Mark{runtime().streams.at(stream)});
    runtime().events.at(event).mark = mark;
    enqueue(stream, [mark] { mark->reached_at = runtime().microseconds; });
  });
}

Result hipEventQuery(abi::Event event) {
  return serve(__func__, [&] {
    Mark& mark = *mark_of(event);
    if (!mark.reached_at && (runtime().communicators > 0 || !std::exchange(mark.polled, true)))
      throw Refusal{Result::not_ready};
    reach(mark);
  });
}

Result hipEventSynchronize(abi::Event event) {
  return serve(__func__, [&] { reach(*mark_of(event)); });
}

Result hipEventElapsedTime(float* milliseconds, abi::Event start, abi::Event end) {
  return serve(__func__, [&] {
    const auto time_of = [](abi::Event event) {
      require(runtime().events.at(event).timed, "the event keeps no time", Result::invalid_handle);
      require(mark_of(event)->reached_at.has_value(), "the event has not been reached", Result::not_ready);
      return *mark_of(event)->reached_at;
    };
    *milliseconds = static_cast<float>(time_of(end) - time_of(start)) / 1000;
  });
}

Result hipMemcpyPeerAsync(abi::Address to, int to_card, const void* from, int from_card, std::size_t bytes,
                          abi::Stream stream) {
  return serve(__func__, [&] {
    require(card_reaches(to_card, to, bytes) && card_reaches(from_card, from, bytes),
            "the copy leaves a card's memory");
    enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  });
}

Result hipMemcpyHtoDAsync(abi::Address to, const void* from, std::size_t bytes, abi::Stream stream) {
  return serve(__func__, [&] { enqueue_copy(stream, to, from, bytes, to); });
}

Result hipMemcpyDtoHAsync(void* to, abi::Address from, std::size_t bytes, abi::Stream stream) {
  return serve(__func__, [&] { enqueue_copy(stream, to, from, bytes, from); });
}

}  // namespace giz::hip::stand_in

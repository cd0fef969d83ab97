// The device's one queue: when work is submitted, and when it is done.
#pragma once

#include <deque>

#include "plugins/webgpu/src/device/batch.hpp"
#include "plugins/webgpu/src/device/wrapped_buffers.hpp"

namespace giz::webgpu {

/// A submit's number, from 1.
using Serial = std::int64_t;

struct Submit {
  Serial serial = 0;
  /// The implementation's own number, if it has one.
  std::optional<wgpu::SubmissionIndex> index = {};
};

struct Stamp {
  Serial serial = 0;
  std::shared_ptr<Timestamps> timestamps = {};
  std::uint32_t index = 0;
};

/// Any thread may call it. Offsets and sizes are multiples of 4.
class Queue {
 public:
  Queue(Context& context, int batch_size);

  /// `threads` in each of `blocks` workgroups.
  void dispatch(const Pipeline& pipeline, Buffers buffers, std::span<const std::uint32_t> arguments,
                std::int64_t blocks, std::int64_t threads);
  void write(wgpu::Buffer& to, std::int64_t offset, std::span<const std::byte> bytes);
  /// Submits the copy with all the work before it.
  Submit copy(const Copy& copy);
  [[nodiscard]] Stamp stamp();
  /// Gives the submit after which all the work so far is done.
  Serial flush();

  [[nodiscard]] bool is_done(Serial serial);
  /// It sleeps.
  void wait(Serial serial);
  /// Both are done.
  [[nodiscard]] std::int64_t nanoseconds_between(const Stamp& start, const Stamp& end);

  /// For a buffer that the user owns, until it is forgotten.
  void watch(wgpu::Buffer& buffer);
  void forget(const wgpu::Buffer& buffer);
  [[nodiscard]] std::int64_t submits() const { return submitted_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  Submit submit(const std::optional<Copy>& copy = {});
  /// Nothing for a submit that is known to be done. It submits the open batch if that is meant.
  std::optional<Awaited> end_of(Serial serial);
  std::uint64_t ticks_at(const Stamp& stamp);

  Context& context_;
  const int batch_size_;
  const wgpu::Handle<wgpu::Buffer> argument_buffer_;

  std::mutex mutex_;
  BindGroups groups_;
  Batch batch_;
  WrappedBuffers wrapped_;
  std::int64_t batched_threads_ = 0, written_bytes_ = 0;
  std::atomic<Serial> submitted_ = 0;
  std::deque<Awaited> pending_;  // The ends of the newest submits.
  /// The last submit that has called back. Whoever polls a borrowed device may raise it, even after this is gone.
  std::shared_ptr<std::atomic<Serial>> done_ = std::make_shared<std::atomic<Serial>>(0);
};

}  // namespace giz::webgpu

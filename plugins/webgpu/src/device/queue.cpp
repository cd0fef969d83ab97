#include "plugins/webgpu/src/device/queue.hpp"

#include <cmath>

namespace giz::webgpu {

Queue::Queue(Context& context, int batch_size)
    : context_(context),
      batch_size_(batch_size),
      argument_buffer_(context.create_buffer(Batch::argument_capacity, wgpu::uniform_usage | wgpu::copy_target_usage)),
      groups_(context, *argument_buffer_),
      batch_(context, *argument_buffer_),
      wrapped_(context) {}

Submit Queue::submit(const std::optional<Copy>& copy) {
  for (wgpu::Buffer* const buffer : wrapped_.all())
    if (batch_.uses(*buffer) || (copy && copy->from == buffer)) wrapped_.require_alive(*buffer);
  const wgpu::Handle<wgpu::CommandBuffer> commands = batch_.finish(copy);
  batched_threads_ = written_bytes_ = 0;
  const std::optional<wgpu::SubmissionIndex> index = context_.implementation.submit(*context_.queue(), *commands);

  struct Ending {
    std::shared_ptr<std::atomic<Serial>> done;
    Serial serial;
  };
  // Callbacks may run out of order, on several threads.
  const auto note = [](wgpu::Status, wgpu::Text, wgpu::UserData* data, wgpu::UserData*) noexcept {
    const auto [done, ended] = wgpu::taken<Ending>(data);
    for (Serial known = *done; known < ended && !done->compare_exchange_weak(known, ended);) {
    }
  };
  const Serial serial = ++submitted_;
  const wgpu::Future future =
      context_.api.on_work_done(context_.queue(), {.callback = note, .first = wgpu::given(Ending{done_, serial})});
  pending_.push_back({future, index});
  while (std::ssize(pending_) > serial - *done_) pending_.pop_front();
  return {serial, index};
}

void Queue::dispatch(const Pipeline& pipeline, Buffers buffers, std::span<const std::uint32_t> arguments,
                     std::int64_t blocks, std::int64_t threads) {
  const Lock lock(mutex_);
  if (!batch_.has_room_for(*pipeline.layout)) submit();
  batch_.add_dispatch(pipeline, groups_.find(*pipeline.layout, buffers), buffers, arguments, blocks);
  // Work that takes longer than a submit should not wait for company. But a submit between two stamps would be timed.
  constexpr std::int64_t worth_a_submit = 1 << 22;
  batched_threads_ += blocks * threads;
  if (batch_.stamps() == 0 && (batch_.dispatches() >= batch_size_ || batched_threads_ >= worth_a_submit)) submit();
}

void Queue::write(wgpu::Buffer& to, std::int64_t offset, std::span<const std::byte> bytes) {
  // wgpu-native stages each write until its submit is done, and loses the device if there is no room for that.
  constexpr std::size_t most_staged = 32 << 20;
  while (!bytes.empty()) {
    const std::span<const std::byte> part = bytes.first(std::min(bytes.size(), most_staged));
    Lock lock(mutex_);
    if (batch_.uses(to)) submit();  // A write goes ahead of the batch that it is submitted with.
    context_.checked_in_passing(FailureKind::driver, [&] {
      context_.api.write_buffer(context_.queue(), &to, static_cast<std::uint64_t>(offset), part.data(), part.size());
    });
    offset += std::ssize(part);
    bytes = bytes.subspan(part.size());
    written_bytes_ += std::ssize(part);
    if (written_bytes_ < std::int64_t{most_staged}) continue;
    const Serial serial = submit().serial;
    lock.unlock();
    wait(serial - 1);
  }
}

Submit Queue::copy(const Copy& copy) {
  const Lock lock(mutex_);
  return submit(copy);
}

Stamp Queue::stamp() {
  constexpr std::int64_t most_stamps = 1024;  // Even, so that pairs stay together.
  const Lock lock(mutex_);
  if (batch_.stamps() >= most_stamps) submit();
  const std::shared_ptr<Timestamps> timestamps = batch_.add_stamp();
  return {submitted_ + 1, timestamps, timestamps->count - 1};
}

Serial Queue::flush() {
  const Lock lock(mutex_);
  return batch_.dispatches() > 0 || batch_.stamps() > 0 || written_bytes_ > 0 ? submit().serial : submitted_.load();
}

std::optional<Awaited> Queue::end_of(Serial serial) {
  const Lock lock(mutex_);
  context_.refuse_if_lost();
  if (serial > submitted_) submit();
  if (serial <= *done_) return std::nullopt;
  return pending_[pending_.size() - 1 - static_cast<std::size_t>(submitted_ - serial)];
}

bool Queue::is_done(Serial serial) {
  if (end_of(serial)) context_.implementation.poll(*context_.device());
  context_.refuse_if_lost();
  return serial <= *done_;
}

void Queue::wait(Serial serial) {
  if (const std::optional<Awaited> end = end_of(serial)) context_.implementation.wait(*context_.device(), *end);
  context_.refuse_if_lost();
}

std::uint64_t Queue::ticks_at(const Stamp& stamp) {
  Timestamps& all = *stamp.timestamps;
  if (all.buffer) {
    all.ticks.resize(all.count);
    context_.read_mapped(*all.buffer, 0, std::as_writable_bytes(std::span(all.ticks)));
    all.buffer.reset();
  }
  return all.ticks[stamp.index];
}

std::int64_t Queue::nanoseconds_between(const Stamp& start, const Stamp& end) {
  const Lock lock(mutex_);
  const auto ticks = static_cast<std::int64_t>(ticks_at(end) - ticks_at(start));
  return std::llround(static_cast<double>(std::max<std::int64_t>(ticks, 0)) *
                      context_.implementation.nanoseconds_in_tick(*context_.queue()));
}

void Queue::watch(wgpu::Buffer& buffer) {
  const Lock lock(mutex_);
  wrapped_.add(buffer);
}

void Queue::forget(const wgpu::Buffer& buffer) {
  const Lock lock(mutex_);
  groups_.forget(buffer);
  wrapped_.forget(buffer);
}

}  // namespace giz::webgpu

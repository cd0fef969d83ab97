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

Serial Queue::submit(const std::optional<Copy>& copy) {
  for (wgpu::Buffer* const buffer : wrapped_.all())
    if (batch_.uses(*buffer) || (copy && copy->from == buffer)) wrapped_.require_alive(*buffer);
  const wgpu::Handle<wgpu::CommandBuffer> commands = batch_.finish(copy);
  batched_threads_ = written_bytes_ = 0;
  wgpu::CommandBuffer* const only = commands.get();
  indices_.push_back(context_.api.submit(context_.queue(), 1, &only));

  using Counter = std::shared_ptr<std::atomic<Serial>>;
  const auto count = [](wgpu::Status, wgpu::UserData* data, wgpu::UserData*) noexcept {
    const std::unique_ptr<Counter> counter(wgpu::from_user_data<Counter>(data));
    ++**counter;
  };
  context_.api.on_work_done(context_.queue(), {.callback = count, .first = wgpu::as_user_data(new Counter(done_))});
  const Serial serial = ++submitted_;
  while (std::ssize(indices_) > serial - *done_) indices_.pop_front();
  return serial;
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
  // The library stages each write until its submit is done, and loses the device if there is no room for that.
  constexpr std::size_t most_staged = 32 << 20;
  while (!bytes.empty()) {
    const std::span<const std::byte> part = bytes.first(std::min(bytes.size(), most_staged));
    Lock lock(mutex_);
    if (batch_.uses(to)) submit();  // A write goes ahead of the batch that it is submitted with.
    context_.checked(FailureKind::driver, [&] {
      context_.api.write_buffer(context_.queue(), &to, static_cast<std::uint64_t>(offset), part.data(), part.size());
    });
    offset += std::ssize(part);
    bytes = bytes.subspan(part.size());
    written_bytes_ += std::ssize(part);
    if (written_bytes_ < std::int64_t{most_staged}) continue;
    const Serial serial = submit();
    lock.unlock();
    wait(serial - 1);
  }
}

Serial Queue::copy(const Copy& copy) {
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
  return batch_.dispatches() > 0 || batch_.stamps() > 0 || written_bytes_ > 0 ? submit() : submitted_.load();
}

std::optional<wgpu::SubmissionIndex> Queue::pending_index(Serial serial) {
  const Lock lock(mutex_);
  context_.refuse_if_lost();
  if (serial > submitted_) submit();
  if (serial <= *done_) return std::nullopt;
  return indices_[indices_.size() - 1 - static_cast<std::size_t>(submitted_ - serial)];
}

bool Queue::is_done(Serial serial) {
  if (pending_index(serial)) context_.api.poll(context_.device(), 0, nullptr);
  return serial <= *done_;
}

void Queue::wait(Serial serial) {
  if (const auto index = pending_index(serial)) context_.api.poll(context_.device(), 1, &*index);
  context_.refuse_if_lost();
}

std::uint64_t Queue::ticks_at(const Stamp& stamp) {
  Timestamps& all = *stamp.timestamps;
  if (all.buffer) {
    all.ticks.resize(all.count);
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(all.ticks));
    context_.read_mapped(*all.buffer, 0, std::ssize(bytes), bytes.data());
    all.buffer.reset();
  }
  return all.ticks[stamp.index];
}

std::int64_t Queue::nanoseconds_between(const Stamp& start, const Stamp& end) {
  const Lock lock(mutex_);
  const auto ticks = static_cast<std::int64_t>(ticks_at(end) - ticks_at(start));
  return std::llround(static_cast<double>(std::max<std::int64_t>(ticks, 0)) *
                      context_.api.timestamp_period(context_.queue()));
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

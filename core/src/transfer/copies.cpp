// Also Gpu's methods that upload, write and download.
#include "core/src/transfer/copies.hpp"

#include <algorithm>
#include <cstring>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "core/src/memory/buffers.hpp"
#include "core/src/transfer/pieces.hpp"
#include "core/src/tuning/undo_log.hpp"

namespace giz {
namespace core {
namespace {

template <class F>
void for_each_chunk(Device& device, const Place& whole, F copy) {
  auto copy_chunk = [&](std::int64_t chunk) {
    const std::int64_t at = chunk * Staging::chunk_bytes;
    copy(whole.part(at, std::min(Staging::chunk_bytes, whole.bytes() - at)), at);
  };
  copy_pieces(device, ceil_div(whole.bytes(), Staging::chunk_bytes), whole.bytes() / Staging::chunk_bytes,
              detail::Callback<void(std::int64_t)>::of(copy_chunk));
}

void write_directly(Device& device, Block& block, const Place& to, const std::byte* from) {
  Turn turn(device.queues);
  order_copy(device, turn, block, to, true);
  device.backend.check(device.backend.device().write(to.region, from));
}

}  // namespace

void order_copy(Device& device, Turn& turn, Block& block, const Place& place, bool writes) {
  turn.touch(block, writes);
  device.copies_ahead.await_writers(turn, place.range());
}

void write(Device& device, Block& block, const Place& to, const std::byte* from) {
  if (to.bytes() == 0) return;
  const Backend::Extensions& extensions = device.backend.extensions();
  // Staging spares a wait for the queue. Memory that the host can reach needs none while the queue is idle.
  if (extensions.transfers == nullptr ||
      (extensions.mapping != nullptr && device.queues.reached(device.queues.current().position()))) {
    write_directly(device, block, to, from);
  } else {
    for_each_chunk(device, to, [&](const Place& part, std::int64_t at) {
      auto fill = [&](std::span<std::byte> staged) { std::memcpy(staged.data(), from + at, staged.size()); };
      write_staged(device, block, part, detail::Callback<void(std::span<std::byte>)>::of(fill));
    });
  }
  device.queues.relieve();
}

void write_staged(Device& device, Block& block, const Place& to, detail::Callback<void(std::span<std::byte>)> fill) {
  const Staging::Lease lease(device.staging, to.bytes());
  fill(lease.bytes());
  if (device.backend.extensions().transfers == nullptr) return write_directly(device, block, to, lease.bytes().data());
  bool is_due = false;
  {
    Turn turn(device.queues);
    order_copy(device, turn, block, to, true);
    device.backend.check(turn.queue().upload(to.region, lease.bytes().data()));
    is_due = turn.add_launches(1);
  }
  // A fence of its own frees a full chunk as soon as it is copied.
  if (is_due || to.bytes() > Staging::chunk_bytes / 4) device.queues.mark(device.queues.current());
}

void read(Device& device, Block& block, const Place& from, std::byte* to) {
  const Backend::Extensions& extensions = device.backend.extensions();
  if (from.bytes() == 0) return device.queues.finish();
  if (extensions.transfers == nullptr || extensions.mapping != nullptr) {
    device.queues.finish();  // So as not to hold the turn for long.
    Turn turn(device.queues);
    order_copy(device, turn, block, from, false);
    return device.backend.check(device.backend.device().read(from.region, to));
  }
  for_each_chunk(device, from, [&](const Place& part, std::int64_t at) {
    const Staging::Lease lease(device.staging, part.bytes());
    {
      Turn turn(device.queues);
      order_copy(device, turn, block, part, false);
      device.backend.check(turn.queue().download(part.region, lease.bytes().data()));
    }
    device.queues.finish();
    std::memcpy(to + at, lease.bytes().data(), lease.bytes().size());
  });
}

void begin_write(Device& device, const Buffer& to) {
  if (UndoLog* const log = device.thread_mode().undo_log) log->before_write(to);
  note_overwritten(device, to);
}

void end_download(Device& device, const Buffer& from) {
  ++device.counters.downloads;
  device.queues.reap();
  device.print_log.drain();
  device.faults.throw_pending(device.faults.suspect_of(detail::Handles::block(from)).get(), Faults::Wait::download);
}

}  // namespace core

namespace {

using core::Argument;
using core::Device;
using detail::Handles;

template <class T>
constexpr std::string_view unit_of = sizeof(T) == 1 ? "bytes" : "f32s";

/// Bytes may be read from and written to a buffer of any dtype.
template <class T>
core::Place place_for(const Device& device, const Buffer& buffer, const Argument& argument) {
  return sizeof(T) == 1 ? Handles::place(device, buffer, argument)
                        : Handles::place(device, buffer, DType::f32, argument);
}

/// `count` elements of a buffer from element `at`.
template <class T>
core::Place elements_of(const core::Place& whole, const Argument& argument, std::int64_t at, std::int64_t count) {
  constexpr std::int64_t size = sizeof(T);
  argument.require_within(at, count, whole.bytes() / size, unit_of<T>);
  return whole.part(at * size, count * size);
}

/// A new block that the host can reach, and that no queued work uses, need not wait its turn.
bool fill_at_once(Device& device, const core::Block& block, const std::byte* from, std::int64_t bytes) {
  plugin::Mapping* const mapping = device.backend.extensions().mapping;
  if (mapping == nullptr || bytes == 0 || !device.queues.reached(block.uses.last_write())) return false;
  std::byte* const mapped = mapping->host_address(*block.place.region.buffer);
  if (mapped != nullptr) std::copy_n(from, bytes, mapped + block.place.region.offset);
  return mapped != nullptr;
}

template <class T>
Buffer upload_elements(const Gpu& gpu, std::string_view operation, List<T> data) {
  Device& device = Handles::usable(gpu, operation);
  Buffer buffer = make_buffer(device, static_cast<std::int64_t>(data.size() * sizeof(T)), core::Purpose::upload);
  const auto* const from = reinterpret_cast<const std::byte*>(data.data());
  core::Block& block = Handles::block(buffer);
  if (!fill_at_once(device, block, from, buffer.bytes())) write(device, block, Handles::place(buffer), from);
  return buffer;
}

template <class T>
void write_elements(const Gpu& gpu, std::string_view operation, const Buffer& buffer, List<T> data, std::int64_t at) {
  Device& device = Handles::unrecorded(gpu, operation);
  const Argument argument = {operation, "buffer"};
  const core::Place to = elements_of<T>(place_for<T>(device, buffer, argument), argument, at, std::ssize(data));
  begin_write(device, buffer.view(at * std::int64_t{sizeof(T)}, to.bytes()));
  write(device, Handles::block(buffer), to, reinterpret_cast<const std::byte*>(data.data()));
}

template <class T>
std::vector<T> download_elements(const Gpu& gpu, std::string_view operation, const Buffer& buffer, std::int64_t count,
                                 std::int64_t at) {
  Device& device = Handles::unrecorded(gpu, operation);
  const Argument argument = {operation, "buffer"};
  const core::Place whole = place_for<T>(device, buffer, argument);
  Argument{operation, "at"}.require_not_negative(at);
  if (count == -1) count = std::max<std::int64_t>(0, whole.bytes() / std::int64_t{sizeof(T)} - at);
  const core::Place part = elements_of<T>(whole, argument, at, count);
  std::vector<T> data;
  try {
    data.resize(static_cast<std::size_t>(count));
  } catch (const std::bad_alloc&) {
    throw GpuError::out_of_memory(formatted("{}: the host has no room for {} bytes", operation, part.bytes()),
                                  part.bytes(), 0);
  }
  read(device, Handles::block(buffer), part, reinterpret_cast<std::byte*>(data.data()));
  end_download(device, buffer);
  return data;
}

}  // namespace

Buffer Gpu::upload(List<float> data) const { return upload_elements(*this, "upload", data); }
Buffer Gpu::upload_bytes(List<std::byte> data) const { return upload_elements(*this, "upload_bytes", data); }

void Gpu::write(const Buffer& buffer, List<float> data, std::int64_t at) const {
  write_elements(*this, "write", buffer, data, at);
}

void Gpu::write_bytes(const Buffer& buffer, List<std::byte> data, std::int64_t at) const {
  write_elements(*this, "write_bytes", buffer, data, at);
}

std::vector<float> Gpu::download(const Buffer& buffer, std::int64_t count, std::int64_t at) const {
  return download_elements<float>(*this, "download", buffer, count, at);
}

std::vector<std::byte> Gpu::download_bytes(const Buffer& buffer, std::int64_t size, std::int64_t at) const {
  return download_elements<std::byte>(*this, "download_bytes", buffer, size, at);
}

void library::download_into(const Gpu& gpu, const Buffer& buffer, std::span<std::byte> to) {
  Device& device = Handles::unrecorded(gpu, "download");
  const Argument argument = {"download", "buffer"};
  read(device, Handles::block(buffer),
       elements_of<std::byte>(Handles::place(device, buffer, argument), argument, 0, std::ssize(to)), to.data());
  end_download(device, buffer);
}

}  // namespace giz

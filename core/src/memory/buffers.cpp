// Buffer, and Gpu's methods for memory.
#include "core/src/memory/buffers.hpp"

#include <bit>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "core/src/recording/tape.hpp"
#include "core/src/tuning/undo_log.hpp"

namespace giz {

using core::Argument;
using core::Device;
using detail::Handles;

Buffer core::make_buffer(Device& device, std::int64_t bytes, Purpose purpose) {
  const ThreadMode mode = device.thread_mode();
  Arena* const arena = mode.tape != nullptr && purpose != Purpose::upload ? &mode.tape->arena() : nullptr;
  const bool is_scratch = purpose == Purpose::scratch || mode.is_trial;
  Buffer buffer =
      Handles::buffer(device.pool.allocate({bytes, is_scratch, arena, device.queues.current().index}), bytes);
  if (mode.tape != nullptr) mode.tape->note_made(buffer, purpose);
  if (mode.undo_log != nullptr) mode.undo_log->note_made(Handles::block(buffer));
  if (plugin::Checker* const checker = device.backend.extensions().checker; checker != nullptr && bytes > 0) {
    const Turn turn(device.queues, mode);
    checker->forget(Handles::place(buffer).region);
  }
  return buffer;
}

void core::note_overwritten(Device& device, const Buffer& buffer) {
  Block& block = Handles::block(buffer);
  const ThreadMode mode = device.thread_mode();
  if (mode.tape == nullptr && mode.undo_log == nullptr && buffer.bytes() == block.requested)
    device.faults.acquit(block, mode);
}

namespace {

bool has_no_memory(const detail::BufferContent& content) { return content.memory.get() == nullptr; }

bool same_bytes(const detail::BufferContent& a, const detail::BufferContent& b) {
  return a.memory.get() == b.memory.get() && a.at == b.at && a.bytes == b.bytes;
}

}  // namespace

constinit const detail::HandleKind detail::buffer_kind = kind_of<BufferContent, has_no_memory, same_bytes>;

void detail::drop_last_handle(CountedMemory& memory) noexcept {
  auto& block = static_cast<core::Block&>(memory);
  block.device->pool.drop(block);
}

std::int64_t Buffer::bytes() const {
  if (!*this) Argument{"bytes", "buffer"}.refuse_empty();
  return content_.peek().bytes;
}

std::int64_t Buffer::count() const {
  if (!*this) Argument{"count", "buffer"}.refuse_empty();
  return content_.peek().bytes / 4;
}

std::uint64_t Buffer::address() const {
  const Argument argument = {"address", "buffer"};
  const Device& device = *Handles::block(*this, argument).device;
  const Target& target = device.backend.target();
  if (!target.has_addresses) throw_unavailable("address: the buffers of {} have no addresses", target.kind);
  const core::Place place = Handles::place(device, *this, argument);
  Handles::block(*this).is_exposed.store(true, std::memory_order_relaxed);
  if (core::Tape* const tape = device.thread_mode().tape) tape->note_exposed(*this);
  return place.address;
}

Buffer Buffer::view(std::int64_t at, std::int64_t size) const {
  const Argument argument = {"view", "buffer"};
  if (!*this) argument.refuse_empty();
  argument.require_within(at, size, content_.peek().bytes, "bytes");
  Buffer part = *this;
  part.content_.fill().at += at;
  part.content_.fill().bytes = size;
  return part;
}

Buffer Buffer::untyped() const {
  if (!*this) Argument{"untyped", "buffer"}.refuse_empty();
  return library::typed(*this, std::nullopt);
}

Buffer Gpu::buffer(std::int64_t count) const {
  Device& device = Handles::usable(*this, "buffer");
  Argument{"buffer", "count"}.require_not_negative(count);
  return make_buffer(device, core::saturated(count, 4), core::Purpose::state);
}

Buffer Gpu::bytes(std::int64_t size) const {
  Device& device = Handles::usable(*this, "bytes");
  Argument{"bytes", "size"}.require_not_negative(size);
  return make_buffer(device, size, core::Purpose::state);
}

std::vector<Buffer> Gpu::slab(List<std::int64_t> sizes) const {
  Device& device = Handles::usable(*this, "slab");
  std::int64_t total = 0;
  std::vector<std::int64_t> part_sizes;
  for (std::int64_t position = 0; const std::int64_t size : sizes) {
    Argument{"slab", "sizes", position++}.require_not_negative(size);
    total = core::saturated(ceil_div(size, core::block_alignment), core::block_alignment, total);
    if (size > 0) part_sizes.push_back(size);
  }

  std::vector<Buffer> buffers(sizes.size());
  const core::ThreadMode mode = device.thread_mode();
  if (total > 0 && total <= target().max_buffer_bytes && device.pool.splits() && mode.tape == nullptr) {
    Buffer whole = make_buffer(device, total, core::Purpose::scratch);
    const std::vector<core::Block*> parts = device.pool.divide(Handles::block(whole), part_sizes, mode.is_trial);
    for (std::size_t at = 0, part = 0; at < sizes.size(); ++at) {
      if (sizes[at] == 0) continue;
      buffers[at] = part == 0 ? whole.view(0, sizes[at]) : Handles::buffer(*parts[part], sizes[at]);
      ++part;
    }
  }
  for (std::size_t at = 0; at < sizes.size(); ++at)
    if (!buffers[at]) buffers[at] = make_buffer(device, sizes[at], core::Purpose::state);
  return buffers;
}

Buffer Gpu::wrap(std::uint64_t address, std::int64_t size, std::function<void()> on_drop) const {
  Device& device = Handles::usable(*this, "wrap");
  Argument{"wrap", "size"}.require_not_negative(size);
  if (size > 0 && (address == 0 || address > UINT64_MAX - static_cast<std::uint64_t>(size)))
    Argument{"wrap", "address"}.refuse(formatted("is {:#x}, where there cannot be {} bytes", address, size));
  plugin::Interop* const interop = device.backend.extensions().interop;
  if (interop == nullptr) throw_unavailable("wrap: {} cannot use memory that it did not allocate", kind());
  plugin::Buffer* memory = nullptr;
  if (size > 0) device.backend.check(interop->wrap(address, size, memory));
  core::Owned<plugin::Buffer> owned(memory);
  device.queues.relieve();
  // Its owner may have queued what fills it on the thread's stream.
  const core::Point filled = core::Turn(device.queues).position();
  core::Block& block = device.pool.adopt(std::move(owned), size, std::move(on_drop));
  block.uses.note(filled, true);
  return Handles::buffer(block, size);
}

GpuUsage Gpu::usage() const { return Handles::device(*this, "usage").pool.figures().usage; }
std::int64_t Gpu::taken() const { return Handles::device(*this, "taken").pool.figures().usage.taken; }
std::int64_t Gpu::used() const { return Handles::device(*this, "used").pool.figures().usage.used; }
std::int64_t Gpu::peak() const { return Handles::device(*this, "peak").pool.figures().usage.peak; }
void Gpu::reset_peak() const { Handles::device(*this, "reset_peak").pool.reset_peak(); }
std::int64_t Gpu::room() const { return Handles::usable(*this, "room").pool.room(); }
DeviceMemory Gpu::memory() const { return Handles::usable(*this, "memory").backend.memory(); }
void Gpu::trim() const { Handles::unrecorded(*this, "trim").pool.trim(); }

bool Gpu::fits(std::int64_t size) const {
  Device& device = Handles::usable(*this, "fits");
  Argument{"fits", "size"}.require_not_negative(size);
  return device.pool.fits(size);
}

namespace {

core::Pool& pool_to_limit(const Gpu& gpu, std::string_view operation, std::int64_t bytes) {
  Device& device = Handles::usable(gpu, operation);
  if (bytes < -1) Argument{operation, "bytes"}.refuse(formatted("is {}, but must be a size, or -1 for none", bytes));
  return device.pool;
}

}  // namespace

void Gpu::set_memory_limit(std::int64_t bytes) const {
  pool_to_limit(*this, "set_memory_limit", bytes).set_memory_limit(bytes);
}

void Gpu::set_pool_limit(std::int64_t bytes) const {
  pool_to_limit(*this, "set_pool_limit", bytes).set_pool_limit(bytes);
}

std::shared_ptr<void> Gpu::on_memory_pressure(std::function<void()> collect) const {
  Device& device = Handles::device(*this, "on_memory_pressure");
  if (!collect) Argument{"on_memory_pressure", "collect"}.refuse_empty();
  return device.pool.pressure_listeners.add(std::move(collect));
}

namespace library {

Buffer result(const Gpu& gpu, std::int64_t bytes) {
  return make_buffer(Handles::usable(gpu, "bytes"), bytes, core::Purpose::result);
}

Buffer typed(Buffer buffer, std::optional<DType> dtype) {
  Handles::content(buffer).dtype = dtype;
  return buffer;
}

void note_overwritten(const Buffer& buffer) { note_overwritten(*Handles::block(buffer).device, buffer); }

std::uint64_t position_of(const Buffer& buffer) { return Handles::place(buffer).address; }

Buffer scratch(const Gpu& gpu, std::int64_t bytes) {
  Device& device = Handles::usable(gpu, "scratch");
  Argument{"scratch", "bytes"}.require_not_negative(bytes);
  return make_buffer(device, bytes, core::Purpose::scratch);
}

bool owns(const Gpu& gpu, const Buffer& buffer) {
  return Handles::block(buffer, {"owns", "buffer"}).device == &Handles::described(gpu, "owns");
}

std::int64_t alignment(const Buffer& buffer) {
  if (!buffer) Argument{"alignment", "buffer"}.refuse_empty();
  return std::int64_t{1} << std::countr_zero(Handles::place(buffer).address | core::block_alignment);
}

bool overlap(const Buffer& a, const Buffer& b) {
  return Handles::block(a, {"overlap", "a"}).device == Handles::block(b, {"overlap", "b"}).device &&
         Handles::place(a).range().overlaps(Handles::place(b).range());
}

}  // namespace library
}  // namespace giz

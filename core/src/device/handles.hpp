// From public handles to what is behind them, with the checks that every call starts with.
#pragma once

#include <giz/gpu.hpp>

#include <string_view>

#include "codegen/src/support/overflow.hpp"
#include "core/src/device/device.hpp"

namespace giz {
namespace core {

struct PinnedState {
  PinnedState(std::shared_ptr<Device> owner, std::int64_t size);
  ~PinnedState();

  std::shared_ptr<Device> device;
  std::int64_t bytes;
  Owned<plugin::PinnedMemory> memory;
  /// The last copy that reads it.
  std::atomic<Ticket> last_copy = 0;
};

/// An argument of a call, for messages.
struct Argument {
  std::string_view operation, name;
  /// Its place in a list, if it is in one.
  std::int64_t position = -1;

  /// Throws the usage error "operation: `name` problem".
  [[noreturn]] void refuse(std::string_view problem) const;
  [[noreturn]] void refuse_empty() const;
  [[noreturn]] void refuse_foreign(const Device& its, const Device& ours) const;
  [[noreturn]] void refuse_stillborn() const;
  [[noreturn]] void refuse_dtype(DType held, DType wanted) const;
  [[noreturn]] void refuse_negative(std::int64_t value) const;
  void require_not_negative(std::int64_t value) const {
    if (value < 0) refuse_negative(value);
  }
  /// That `count` things from `first` lie among the argument's `whole`; `unit` is what they are.
  void require_within(std::int64_t first, std::int64_t count, std::int64_t whole, std::string_view unit) const;
};

/// a * b + c for numbers that are not negative, or INT64_MAX if that is less.
[[nodiscard]] inline std::int64_t saturated(std::int64_t a, std::int64_t b, std::int64_t c = 0) {
  std::int64_t result = 0;
  return multiply_overflows(a, b, result) || add_overflows(result, c, result) ? INT64_MAX : result;
}

[[noreturn]] void refuse_after_fork(std::string_view operation);
/// For calls that wait or copy.
void refuse_while_recording(const Device& device, std::string_view operation);
/// For work that runs at once: a recording on another device would not repeat it.
void refuse_while_recording_elsewhere(const Device& device, std::string_view operation);

}  // namespace core

struct detail::Handles {
  /// For what is fixed when the device opens.
  [[nodiscard]] static core::Device& described(const Gpu& gpu, std::string_view operation) {
    if (!gpu) core::Argument{operation, "gpu"}.refuse_empty();
    return *gpu.device_;
  }
  /// For what the core knows without the driver.
  [[nodiscard]] static core::Device& device(const Gpu& gpu, std::string_view operation) {
    core::Device& device = described(gpu, operation);
    if (device.backend.is_inherited()) core::refuse_after_fork(operation);
    return device;
  }
  [[nodiscard]] static core::Device& usable(const Gpu& gpu, std::string_view operation) {
    core::Device& result = device(gpu, operation);
    result.backend.refuse_if_lost();
    return result;
  }
  /// For calls that wait or copy.
  [[nodiscard]] static core::Device& unrecorded(const Gpu& gpu, std::string_view operation) {
    core::Device& result = usable(gpu, operation);
    core::refuse_while_recording(result, operation);
    return result;
  }

  [[nodiscard]] static core::Block& block(const Buffer& buffer, const core::Argument& argument) {
    if (!buffer) argument.refuse_empty();
    return block(buffer);
  }
  /// These two take a buffer that is not empty.
  [[nodiscard]] static core::Block& block(const Buffer& buffer) {
    return *static_cast<core::Block*>(buffer.content_.peek().memory.get());
  }
  [[nodiscard]] static core::Place place(const Buffer& buffer) {
    const BufferContent& content = buffer.content_.get();
    return block(buffer).place.part(content.at, content.bytes);
  }
  [[nodiscard]] static core::Place place(const core::Device& device, const Buffer& buffer,
                                         const core::Argument& argument) {
    const core::Block& memory = block(buffer, argument);
    require_same(*memory.device, device, argument);
    if (memory.is_stillborn.load(std::memory_order_relaxed)) argument.refuse_stillborn();
    return place(buffer);
  }
  /// The same for a buffer whose elements are taken for `dtype`.
  [[nodiscard]] static core::Place place(const core::Device& device, const Buffer& buffer, DType dtype,
                                         const core::Argument& argument) {
    const std::optional<DType> held = dtype_of(buffer);
    const bool is_stored_so = held == DType::boolean && dtype == DType::u8;  // A kernel's booleans are bytes.
    if (held && held != dtype && !is_stored_so) argument.refuse_dtype(*held, dtype);
    return place(device, buffer, argument);
  }
  [[nodiscard]] static std::optional<DType> dtype_of(const Buffer& buffer) { return buffer.content_.peek().dtype; }
  /// Of a handle that was just made.
  [[nodiscard]] static BufferContent& content(Buffer& buffer) { return buffer.content_.fill(); }
  [[nodiscard]] static const core::KernelState& state(const core::Device& device, const Kernel& kernel,
                                                      std::string_view operation) {
    return owned(device, kernel, {operation, "kernel"});
  }
  [[nodiscard]] static core::PinnedState& state(const core::Device& device, const Pinned& pinned,
                                                std::string_view operation) {
    return owned(device, pinned, {operation, "pinned"});
  }
  [[nodiscard]] static core::RecordingState* state(const Recording& recording) { return recording.state_.get(); }
  /// These two take a handle that is not empty.
  [[nodiscard]] static const core::QueueState& contents(const Queue& queue) { return *queue.state_; }
  [[nodiscard]] static const core::EventState& contents(const Event& event) { return *event.state_; }

  [[nodiscard]] static Gpu gpu(std::shared_ptr<core::Device> device) {
    Gpu gpu;
    gpu.device_ = std::move(device);
    return gpu;
  }
  /// Takes over the block's one handle.
  [[nodiscard]] static Buffer buffer(core::Block& block, std::int64_t bytes) {
    return buffer(MemoryRef(&block), bytes);
  }
  [[nodiscard]] static Buffer buffer(MemoryRef memory, std::int64_t bytes) {
    Buffer buffer;
    content(buffer).memory = std::move(memory);
    content(buffer).bytes = bytes;
    return buffer;
  }
  [[nodiscard]] static MemoryRef memory(const Buffer& buffer) { return buffer.content_.get().memory; }
  template <class Handle, class State>
  [[nodiscard]] static Handle handle(std::shared_ptr<State> state) {
    Handle handle;
    handle.state_ = std::move(state);
    return handle;
  }

  static void require_same(const core::Device& its, const core::Device& ours, const core::Argument& argument) {
    if (&its != &ours) argument.refuse_foreign(its, ours);
  }

 private:
  template <class Handle>
  static auto owned(const core::Device& device, const Handle& handle, const core::Argument& argument)
      -> decltype(*handle.state_) {
    if (!handle) argument.refuse_empty();
    require_same(*handle.state_->device, device, argument);
    return *handle.state_;
  }
};

}  // namespace giz

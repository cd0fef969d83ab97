// What the runtime's inline code is built from. None of it is for users.
#pragma once

#include <giz/dtype.hpp>
#include <giz/gpu/watched.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

namespace giz::core {
class Stream;
}

namespace giz::detail {

/// The library's way into the handles.
struct Handles;

/// A callable that is borrowed for the length of one call. Unlike std::function it never allocates.
template <class Signature>
class Callback;

template <class Result, class... Args>
class Callback<Result(Args...)> {
 public:
  template <class F>
  [[nodiscard]] static Callback of(F& callable) {
    return Callback(static_cast<void*>(std::addressof(callable)), [](void* erased, Args... args) {
      return static_cast<Result>((*static_cast<F*>(erased))(args...));
    });
  }
  Result operator()(Args... args) const { return invoke_(callable_, args...); }

 private:
  Callback(void* callable, Result (*invoke)(void*, Args...)) : callable_(callable), invoke_(invoke) {}

  void* callable_;
  Result (*invoke_)(void*, Args...);
};

/// What tells one closure from another without calling it. It borrows the closure.
struct ClosureIdentity {
  template <class F>
  [[nodiscard]] static ClosureIdentity of(const F& closure) {
    static char tag = 0;
    // Equal bytes mean nothing in a string or a vector, which points to its contents.
    if constexpr (!std::is_trivially_copy_constructible_v<F> || !std::is_trivially_destructible_v<F>) return {};
    return {&tag, {reinterpret_cast<const char*>(std::addressof(closure)), std::is_empty_v<F> ? 0 : sizeof(F)}};
  }

  /// Null if only a call can tell.
  const void* type = nullptr;
  std::string_view bytes = {};
};

/// Device memory with a count of its handles. The count lies in the pool's own record, so that making a buffer
/// allocates nothing on the host.
struct CountedMemory {
  std::atomic<std::int64_t> handles = 0;
};

/// Gives the memory back to its pool.
void drop_last_handle(CountedMemory& memory) noexcept;

/// One counted handle.
class MemoryRef {
 public:
  MemoryRef() = default;
  /// Takes over a handle that is counted already.
  explicit MemoryRef(CountedMemory* memory) noexcept : memory_(memory) {}
  MemoryRef(const MemoryRef& other) noexcept : memory_(other.memory_) {
    if (memory_ != nullptr) memory_->handles.fetch_add(1, std::memory_order_relaxed);
  }
  MemoryRef(MemoryRef&& other) noexcept : memory_(std::exchange(other.memory_, nullptr)) {}
  MemoryRef& operator=(MemoryRef other) noexcept {
    std::swap(memory_, other.memory_);
    return *this;
  }
  ~MemoryRef() {
    // Nobody can copy the only handle, so it needs no locked instruction.
    if (memory_ != nullptr && (memory_->handles.load(std::memory_order_acquire) == 1 ||
                               memory_->handles.fetch_sub(1, std::memory_order_acq_rel) == 1))
      drop_last_handle(*memory_);
  }

  [[nodiscard]] CountedMemory* get() const noexcept { return memory_; }

 private:
  CountedMemory* memory_ = nullptr;
};

struct BufferContent {
  MemoryRef memory;
  std::int64_t at = 0, bytes = 0;
  std::optional<DType> dtype;
};
extern const HandleKind buffer_kind;

/// A link in the thread's list of the queues that it has chosen, latest first.
struct QueueChoice {
  core::Stream* stream = nullptr;
  QueueChoice* outer = nullptr;
};

}  // namespace giz::detail

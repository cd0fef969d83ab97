// What the runtime offers to our own libraries, beyond its public interface.
#pragma once

#include <giz/gpu.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace giz::library {

/// Gpu::compile for keys that start with "giz.", where the key alone names the kernel. The handle does not keep the
/// device open, so it may be kept in `state`, and must not outlive the device.
[[nodiscard]] Kernel compile_once(const Gpu& gpu, std::string_view key, detail::Callback<Program()> make);
template <class F>
[[nodiscard]] Kernel compile(const Gpu& gpu, std::string_view key, F make) {
  return compile_once(gpu, key, detail::Callback<Program()>::of(make));
}

/// Gpu::bytes for memory that is written whole before any of it is read.
[[nodiscard]] Buffer result(const Gpu& gpu, std::int64_t bytes);
/// The same memory, for elements of that dtype alone, or of any.
[[nodiscard]] Buffer typed(Buffer buffer, std::optional<DType> dtype);
/// Comes before a kernel that writes all of `buffer` and reads none of it: an older fault then no longer taints it.
void note_overwritten(const Buffer& buffer);
/// Memory that counts in neither `used` nor `peak`.
[[nodiscard]] Buffer scratch(const Gpu& gpu, std::int64_t bytes);

/// Gpu::tune for keys that start with "giz.", which also works while the thread records. `work` then runs outside the
/// recording, where its inputs may not be computed yet. It must write only to memory that it, or its caller, took as
/// scratch: all that it allocates counts as that. Its kernels' faults are dropped. A device that checks kernels has no
/// speed worth measuring, and takes the first choice unless another is forced.
[[nodiscard]] std::int64_t tune_work(const Gpu& gpu, std::string_view key, List<std::int64_t> choices,
                                     detail::Callback<void(std::int64_t)> work);
template <class F>
[[nodiscard]] std::int64_t tune(const Gpu& gpu, std::string_view key, List<std::int64_t> choices, F work) {
  return tune_work(gpu, key, choices, detail::Callback<void(std::int64_t)>::of(work));
}

/// Whether the device is dry or has a forced choice. Choices that are not worth timing should then be offered too.
[[nodiscard]] bool wants_every_choice(const Gpu& gpu);

/// Changes whenever `tune` or a mode such as `exact` may answer differently, so that their answers can be remembered.
[[nodiscard]] std::uint64_t tuning_epoch(const Gpu& gpu);

/// A measured number that is kept with the tunings, such as a transfer cost. `measure` is called if there is none,
/// unless tuning is off.
[[nodiscard]] std::optional<std::int64_t> remembered(const Gpu& gpu, std::string_view key,
                                                     detail::Callback<std::int64_t()> measure);

/// The cpu device. If it is not open yet it takes this Gpu's settings, its cache folder and plugin path among them.
[[nodiscard]] Gpu cpu_beside(const Gpu& gpu);
/// Its place among the devices of its driver.
[[nodiscard]] int device_index(const Gpu& gpu);
/// Whether this thread is inside the Gpu's `record`.
[[nodiscard]] bool is_recording(const Gpu& gpu);
/// Whether the work that this thread records has read the older handle whose content lies there.
[[nodiscard]] bool was_read(const void* content);
/// Whether the buffer is this Gpu's.
[[nodiscard]] bool owns(const Gpu& gpu, const Buffer& buffer);
/// The largest power of two, up to 256, that divides the buffer's start. It needs no addresses.
[[nodiscard]] std::int64_t alignment(const Buffer& buffer);
/// Its address, or one that is made up where the target has none.
[[nodiscard]] std::uint64_t position_of(const Buffer& buffer);
/// Whether the two share a byte.
[[nodiscard]] bool overlap(const Buffer& a, const Buffer& b);

/// The base of what a library keeps for each device. It is destroyed when the device closes, and so must hold nothing
/// that keeps it open: no Gpu, Buffer or Recording.
struct State {
  virtual ~State() = default;
};
[[nodiscard]] int new_state_slot();
[[nodiscard]] State& state_in(const Gpu& gpu, int slot, std::unique_ptr<State> (*make)());

/// The device's one `S`, made on first use. Later uses take no lock, so `S` does its own locking.
template <std::derived_from<State> S>
[[nodiscard]] S& state(const Gpu& gpu) {
  static const int slot = new_state_slot();
  return static_cast<S&>(state_in(gpu, slot, []() -> std::unique_ptr<State> { return std::make_unique<S>(); }));
}

/// Gpu::download_bytes into the caller's memory, which has the buffer's size.
void download_into(const Gpu& gpu, const Buffer& buffer, std::span<std::byte> to);

/// Gpu::sync for a buffer that another library will read: it also throws the faults that a download of it would.
void sync_for(const Gpu& gpu, const Buffer& buffer);
/// Counts as a use of the buffer at the end of the thread's queue, for work that another library queues there.
void note_foreign_use(const Buffer& buffer, bool writes);
/// While the sum of these changes is above 0, work on its memory has ended when the call that queues it returns.
void count_host_sharers(const Buffer& buffer, int change);
/// From here on, work that would write any of its memory is a usage error.
void make_read_only(const Buffer& buffer);
[[nodiscard]] bool is_read_only(const Buffer& buffer);

/// A copy of another device's buffer that does not pass through our host memory. Empty where the driver has none.
[[nodiscard]] Buffer copy_from_peer(const Gpu& gpu, const Buffer& from);

/// A download that is under way. Later work on the buffer does not change what it gives.
class Download {
 public:
  virtual ~Download() = default;
  [[nodiscard]] virtual bool ready() const = 0;
  /// Waits for it, and throws a fault as any download does. It may be called again.
  [[nodiscard]] virtual std::vector<std::byte> get() const = 0;
};
[[nodiscard]] std::shared_ptr<const Download> start_download(const Gpu& gpu, const Buffer& buffer);

}  // namespace giz::library

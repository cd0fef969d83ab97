// What every device implements.
//
// A device has a queue of its own, whose work runs in order. The functions marked "Queued" act on it, unless the Queues
// extension has selected another. The core makes one call at a time to them, though not always from the same thread. It
// may call all others from any thread at any time. It checks every size and offset first, and passes no empty copy or
// launch.
#pragma once

#include <giz/ir/program.hpp>
#include <giz/ir/target_info.hpp>
#include <giz/plugin/status.hpp>

#include <cstdint>

namespace giz::plugin {

/// Something that a plugin made. The core destroys it once: after the queued work that uses it, and before its device.
/// At exit and in a forked child it is never destroyed.
class Object {
 public:
  /// Stands for `delete`, so that the plugin frees its own memory.
  virtual void destroy() noexcept = 0;

 protected:
  ~Object() = default;
};

/// The base of everything that `query` gives.
class Extension {
 protected:
  ~Extension() = default;
};

/// One allocation of device memory, aligned to 256 bytes. The core divides it among its users.
class Buffer : public Object {
 public:
  /// 0 where the target has no addresses.
  [[nodiscard]] virtual std::uint64_t address() const noexcept = 0;

 protected:
  ~Buffer() = default;
};

/// Bytes of an allocation. An empty region may have no buffer.
struct Region {
  Buffer* buffer = nullptr;
  std::int64_t offset = 0, bytes = 0;
};

/// A loaded kernel.
class Kernel : public Object {
 public:
  /// The size of each parameter, so that the core can copy the arguments of a raw launch. A program's are its buffers'
  /// addresses and then its scalars.
  [[nodiscard]] virtual ir::Table<std::uint32_t> parameter_sizes() const noexcept = 0;
  /// How many workgroups of that size run at once on the whole device, or 0 if that is unknown.
  virtual Status slots(std::int32_t threads, std::int64_t& count) noexcept = 0;

 protected:
  ~Kernel() = default;
};

/// A point in a queue. It may be destroyed before it is reached.
class Fence : public Object {
 public:
  /// Never waits.
  virtual Status poll(bool& reached) noexcept = 0;
  /// Returns once it is reached.
  virtual Status wait() noexcept = 0;

 protected:
  ~Fence() = default;
};

/// Work that runs in order (a stream). Extensions make queues, and say what each takes. The core makes one call at a
/// time to each.
class Queue : public Object {
 public:
  /// Later work of this queue starts after a fence of any queue. The host does not wait.
  virtual Status wait_for(Fence& fence) noexcept = 0;
  /// The fence is reached when this queue's work so far is done.
  virtual Status signal(Fence*& fence) noexcept = 0;

 protected:
  ~Queue() = default;
};

/// What a kernel is loaded from.
struct KernelImage {
  std::uint32_t size = sizeof(KernelImage);
  /// Verified, lowered for the device, and valid until the kernel is destroyed. Null for a raw kernel, which the user
  /// wrote in the device's own language.
  const ir::Program* program = nullptr;
  /// The Compiler extension's output; without one, the source. It may come from the disk cache.
  Bytes image = {};
  /// For a raw kernel: its entry's name and its dynamic workgroup memory.
  const char* entry = "";
  std::int64_t shared_bytes = 0;
};

/// Workgroups along three axes. A raw kernel sees that shape. A program numbers them in one row, in which x runs
/// fastest.
struct Grid {
  std::int64_t x = 0;
  std::int32_t y = 1, z = 1;

  /// All of them: at most TargetInfo::max_blocks.
  [[nodiscard]] constexpr std::int64_t blocks() const { return x * y * z; }
};

/// One run of a kernel. All that it points to, but for the kernel and the allocations, lasts only for the call.
struct Launch {
  std::uint32_t size = sizeof(Launch);
  std::int32_t threads = 0;
  Grid grid = {};
  Kernel* kernel = nullptr;
  /// A program's arguments: one region for each buffer parameter and one slot for each scalar.
  ir::Table<Region> buffers = {};
  ir::Table<std::uint64_t> scalars = {};
  /// In their place, for a raw launch: the address of each parameter's value.
  const void* const* raw_arguments = nullptr;
  /// The kernel awaits the grid, and may start while the launch just before it still runs. A kernel lets the next one
  /// start no sooner than its own await_grid, so no older launch can still be running.
  bool may_start_early = false;
  /// Comes back with a fault of this launch; see the Checker extension.
  std::uint64_t owner = 0;

  /// The owner of the core's own copies, which may move memory that nothing has written and must run to their end.
  static constexpr std::uint64_t unowned = UINT64_MAX;
};

/// An open device, with its own queue.
class Device : public Object {
 public:
  /// The driver's own figures, in bytes.
  virtual Status memory(std::int64_t& free, std::int64_t& total) noexcept = 0;
  /// `bytes` is a positive multiple of 256.
  virtual Status allocate(std::int64_t bytes, Buffer*& buffer) noexcept = 0;
  /// Gives a `compile` failure for an image that it cannot use.
  virtual Status load(const KernelImage& image, Kernel*& kernel) noexcept = 0;

  /// Queued. `from` is free again on return.
  virtual Status write(const Region& to, const std::byte* from) noexcept = 0;
  /// Queued. `to` is filled on return.
  virtual Status read(const Region& from, std::byte* to) noexcept = 0;
  /// Queued.
  virtual Status launch(const Launch& launch) noexcept = 0;
  /// Queued. The fence is reached when all work queued so far is done.
  virtual Status signal(Fence*& fence) noexcept = 0;

  /// The extension of that name, such as "graphs/1", or null. It lives as long as the device.
  virtual Extension* query(const char* name) noexcept = 0;

 protected:
  ~Device() = default;
};

}  // namespace giz::plugin

// What a device may add, each through `Device::query(name)`. The core does without any of them, or says what is
// missing. An extension never changes: another form of it gets another name.
#pragma once

#include <giz/plugin/device.hpp>

#include <cstddef>
#include <cstdint>

namespace giz::plugin {

/// Turns source into an image that is worth keeping on disk. Without it the image is the source.
class Compiler : public Extension {
 public:
  static constexpr char name[] = "compiler/1";
  /// Gives a `compile` failure, with the log, for source that it refuses.
  virtual Status compile(Bytes source, Sink& image) noexcept = 0;

 protected:
  ~Compiler() = default;
};

/// Page-locked host memory.
class PinnedMemory : public Object {
 public:
  /// As the host sees it.
  [[nodiscard]] virtual std::byte* data() const noexcept = 0;
  /// As kernels see it.
  [[nodiscard]] virtual std::uint64_t address() const noexcept = 0;

 protected:
  ~PinnedMemory() = default;
};

/// A queue of copies that return at once. The host side lies in PinnedMemory, which stays until they are done.
class CopyQueue : public Queue {
 public:
  // From and to pinned memory.
  virtual Status upload(const Region& to, const std::byte* from) noexcept = 0;
  virtual Status download(const Region& from, std::byte* to) noexcept = 0;

 protected:
  ~CopyQueue() = default;
};

/// Copies that overlap the host and kernels. Without it they all go through `write` and `read`.
class Transfers : public Extension {
 public:
  static constexpr char name[] = "transfers/1";
  /// Its contents may be anything.
  virtual Status allocate_pinned(std::int64_t bytes, PinnedMemory*& memory) noexcept = 0;
  /// The device's own queue. Calls to it count as "Queued", and it is not destroyed.
  virtual CopyQueue& main_queue() noexcept = 0;
  /// A queue that runs beside it.
  virtual Status create_queue(CopyQueue*& queue) noexcept = 0;

 protected:
  ~Transfers() = default;
};

/// Reads that return at once, for a device that has no Transfers.
class Downloads : public Extension {
 public:
  static constexpr char name[] = "downloads/1";
  /// Queued. `to` is filled once a later fence is known to be reached, and stays until then.
  virtual Status start_read(const Region& from, std::byte* to) noexcept = 0;

 protected:
  ~Downloads() = default;
};

/// Device memory that the host can reach, so that files are read straight into it.
class Mapping : public Extension {
 public:
  static constexpr char name[] = "mapping/1";
  /// The core touches it only when no queued work does.
  virtual std::byte* host_address(Buffer& buffer) noexcept = 0;

 protected:
  ~Mapping() = default;
};

/// Row-major c[m, n] = a[m, k] x b[k, n], added in f32. A transposed operand is stored the other way round.
struct VendorProduct {
  std::uint32_t size = sizeof(VendorProduct);
  DType input = DType::f32, output = DType::f32;
  bool transpose_a = false, transpose_b = false;
  std::int64_t m = 0, k = 0, n = 0;
  Region c = {}, a = {}, b = {};
};

/// The vendor's own matrix library.
class VendorBlas : public Extension {
 public:
  static constexpr char name[] = "blas/1";
  /// Loads the library, or is `unavailable` with the reason.
  virtual Status prepare() noexcept = 0;
  /// Queued.
  virtual Status multiply(const VendorProduct& product) noexcept = 0;

 protected:
  ~VendorBlas() = default;
};

/// Commands that the driver keeps.
class Recording : public Object {
 public:
  /// Queued.
  virtual Status replay() noexcept = 0;

 protected:
  ~Recording() = default;
};

struct Collective;

/// One step of a recording. A device is handed launches, and the kinds that belong to its own extensions.
struct Command {
  enum class Kind : std::uint32_t { launch, vendor_product, captured, collective };

  Command(const Launch* step) : kind(Kind::launch), details(step) {}
  Command(const VendorProduct* step) : kind(Kind::vendor_product), details(step) {}
  Command(const Recording* step) : kind(Kind::captured), details(step) {}
  Command(const Collective* step) : kind(Kind::collective), details(step) {}

  // Each is null for another kind.
  [[nodiscard]] const Launch* launch() const { return as<Launch>(Kind::launch); }
  [[nodiscard]] const VendorProduct* product() const { return as<VendorProduct>(Kind::vendor_product); }
  /// What Capture::finish gave.
  [[nodiscard]] const Recording* captured() const { return as<Recording>(Kind::captured); }
  [[nodiscard]] const Collective* collective() const { return as<Collective>(Kind::collective); }

  Kind kind;
  const void* details;
  /// The positions of the earlier commands that it waits for; null is the one before it. To run all in order is right
  /// too.
  const ir::Table<std::uint32_t>* after = nullptr;

 private:
  template <class Step>
  [[nodiscard]] const Step* as(Kind wanted) const {
    return kind == wanted ? static_cast<const Step*>(details) : nullptr;
  }
};

/// Recordings that the driver replays as one. Without it, or if `record` is `unavailable`, each command is queued
/// again.
class Graphs : public Extension {
 public:
  static constexpr char name[] = "graphs/1";
  /// Queued, but runs nothing. The kernels and allocations outlive the recording.
  virtual Status record(ir::Table<Command> commands, Recording*& recording) noexcept = 0;

 protected:
  ~Graphs() = default;
};

/// The device's own clock. Without it the core times with the host's, between two waits.
class Timers : public Extension {
 public:
  static constexpr char name[] = "timers/1";
  /// Queued. A fence that notes when it is reached.
  virtual Status stamp(Fence*& fence) noexcept = 0;
  /// Both were made by `stamp` and have been reached.
  virtual Status elapsed(Fence& start, Fence& end, std::int64_t& nanoseconds) noexcept = 0;

 protected:
  ~Timers() = default;
};

/// What a driver that takes work in batches was given since the device opened.
class Counters : public Extension {
 public:
  static constexpr char name[] = "counters/1";
  // The batches, and the pipelines that it built.
  [[nodiscard]] virtual std::int64_t submits() const noexcept = 0;
  [[nodiscard]] virtual std::int64_t pipelines() const noexcept = 0;

 protected:
  ~Counters() = default;
};

/// Working beside the user's own driver calls.
class Interop : public Extension {
 public:
  static constexpr char name[] = "interop/1";
  /// Makes the device current for this thread.
  virtual Status enter() noexcept = 0;
  /// The driver's handle of the device's own queue, or 0.
  [[nodiscard]] virtual std::uint64_t stream() const noexcept = 0;
  /// The user's memory, by address or driver object, at any alignment. Destroying the buffer does not free it.
  virtual Status wrap(std::uint64_t address, std::int64_t bytes, Buffer*& buffer) noexcept = 0;

 protected:
  ~Interop() = default;
};

/// Rows of bytes that a raw kernel copies in boxes.
struct TensorMapRequest {
  std::uint32_t size = sizeof(TensorMapRequest);
  Region region = {};
  std::int64_t row_bytes = 0, rows = 0, pitch = 0, box_bytes = 0, box_rows = 0, swizzle = 0;
};

/// Maps for a copy engine, as Gpu::tensor_map hands them to raw kernels.
class TensorMaps : public Extension {
 public:
  static constexpr char name[] = "tensor_maps/1";
  /// Writes the bytes of the map, which the core then uploads.
  virtual Status encode(const TensorMapRequest& request, Sink& map) noexcept = 0;

 protected:
  ~TensorMaps() = default;
};

/// A device that finds faults in kernels and goes on working.
class Checker : public Extension {
 public:
  static constexpr char name[] = "checker/1";
  /// Queued. The region has a new user, and counts as unwritten from here on.
  virtual void forget(const Region& region) noexcept = 0;
  /// Removes the oldest fault and gives it as a `fault`, with its launch's owner. Success means that there is none.
  /// It comes after a `read`, and must know of all launches before that, on any queue.
  virtual Status take_fault(std::uint64_t& owner) noexcept = 0;

 protected:
  ~Checker() = default;
};

/// A device's or a plugin's extension as its own type, or null.
template <class E, class Owner>
[[nodiscard]] E* query(Owner& owner) noexcept {
  return static_cast<E*>(owner.query(E::name));
}

}  // namespace giz::plugin

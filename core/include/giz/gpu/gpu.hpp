// An open device.
#pragma once

#include <giz/gpu/handles.hpp>
#include <giz/gpu/queue.hpp>
#include <giz/kernel.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace giz {

namespace core {
class Device;
}

/// Bytes of device memory.
struct GpuUsage {
  std::int64_t taken = 0;  ///< Held from the driver, the pool's idle blocks included.
  std::int64_t used = 0;   ///< In live buffers, at the sizes asked for.
  std::int64_t peak = 0;   ///< The most that was used since `reset_peak`.
};

/// The driver's own figures, in bytes. The pool's idle blocks do not count as free.
struct DeviceMemory {
  std::int64_t free = 0, total = 0;
};

/// An open file, as the system names it: a HANDLE on Windows, and elsewhere a descriptor.
#ifdef _WIN32
using NativeFile = void*;
#else
using NativeFile = int;
#endif

/// `size` bytes of a file from `offset`, into `buffer` from byte `at`.
struct FileRead {
  Buffer buffer = {};
  std::int64_t at = 0, offset = 0, size = 0;
};

/// How a raw kernel is launched.
struct Launching {
  std::int64_t shared = 0;  ///< Bytes of dynamic workgroup memory.
  bool after = false;       ///< The kernel awaits the one before it by itself, and so may start early.
};

/// The total time of one kernel's launches on one number of workgroups.
struct KernelTime {
  std::string key = {};
  std::uint64_t entry = 0;  ///< Differs from kernel to kernel.
  std::int64_t blocks = 0, launches = 0, ns = 0;
};

/// Counts since the device opened.
struct GpuStats {
  std::int64_t launches = 0;  ///< Kernels run, those of replays included.
  std::int64_t compiles = 0;  ///< Kernels compiled. One read from the disk cache does not count.
  std::int64_t tunes = 0;     ///< Keys measured.
  /// Blocks taken from the driver, buffers that needed none, copies to the host, and calls of `sync`.
  std::int64_t driver_allocations = 0, pool_hits = 0, downloads = 0, syncs = 0;
  std::int64_t cache_hits = 0;  ///< Kernels read from the disk cache or a bundle.
  /// Where a driver takes work in batches: those handed to it, and the pipelines that it built. 0 elsewhere.
  std::int64_t submits = 0, pipelines = 0;
};

/// A shared handle to a device. Work goes to the calling thread's queue, which outside an OnQueue is the device's own.
/// Any thread may call any method. No callback runs under a lock, and each may call the Gpu.
class Gpu {
 public:
  Gpu() = default;

  /// The plugin's name, such as "cuda" or "cpu".
  [[nodiscard]] const std::string& kind() const;
  /// The instruction set, such as "sm_90".
  [[nodiscard]] const std::string& arch() const;
  /// The model.
  [[nodiscard]] const std::string& name() const;
  /// Its limits and capabilities.
  [[nodiscard]] const Target& target() const;
  /// Whether its kernels and arrays can have that dtype.
  [[nodiscard]] bool supports(DType dtype) const;
  /// Whether both are one open device.
  [[nodiscard]] bool same(const Gpu& other) const;
  /// Opens the plugin's other devices, in the driver's order.
  [[nodiscard]] std::vector<Gpu> others() const;
  /// Makes the device current for the thread's own driver calls. The library's calls do not need it.
  void enter() const;
  /// The driver's handle of the thread's queue, or 0 where it has none.
  [[nodiscard]] std::uint64_t stream() const;
  /// Nanoseconds on the host's monotonic clock.
  [[nodiscard]] std::int64_t now() const;
  /// Waits for every queue, and throws the oldest fault of this thread's kernels, or of a thread that has ended.
  void sync() const;
  /// Its counts so far.
  [[nodiscard]] GpuStats stats() const;

  /// The thread's queue.
  [[nodiscard]] Queue queue() const;
  /// One that runs beside the others. A device that has only its own gives that.
  [[nodiscard]] Queue new_queue() const;
  /// The caller's own stream on this device, which must outlive the Queue.
  [[nodiscard]] Queue borrow_queue(std::uint64_t stream) const;
  /// Calls `work(stream)` once, for another library to queue work that reads `inputs` and writes `outputs`. That is
  /// ordered and recorded as a kernel is.
  template <class F>
  void run_foreign(List<Buffer> outputs, List<Buffer> inputs, F work) const {
    run_foreign_work(outputs, inputs, detail::Callback<void(std::uint64_t)>::of(work));
  }

  /// Memory for `count` f32s, or of `size` bytes. Its contents are undefined, and 0 is fine.
  [[nodiscard]] Buffer buffer(std::int64_t count) const;
  void buffer(std::initializer_list<float>) const = delete;  // Values in braces are for `upload`.
  [[nodiscard]] Buffer bytes(std::int64_t size) const;
  /// Buffers in one block where the target allows it, so that none wastes part of a page. Each is dropped alone.
  [[nodiscard]] std::vector<Buffer> slab(List<std::int64_t> sizes) const;
  /// The caller's own memory: its address, or the driver's buffer object where the target has no addresses. `on_drop`
  /// runs once, after the last queued or recorded use.
  [[nodiscard]] Buffer wrap(std::uint64_t address, std::int64_t size, std::function<void()> on_drop = {}) const;

  /// See GpuUsage.
  [[nodiscard]] std::int64_t taken() const;
  [[nodiscard]] std::int64_t used() const;
  [[nodiscard]] std::int64_t peak() const;
  [[nodiscard]] GpuUsage usage() const;
  /// Starts `peak` again from `used`.
  void reset_peak() const;
  /// What the driver can still give: its free bytes less the card's reserve, and no more than the limit leaves.
  [[nodiscard]] std::int64_t room() const;
  /// Asks the driver.
  [[nodiscard]] DeviceMemory memory() const;
  /// Whether a buffer of `size` bytes could be had now, with the pool's idle blocks given back.
  [[nodiscard]] bool fits(std::int64_t size) const;
  /// Gives the pool's idle blocks back to the driver, after the work queued on them.
  void trim() const;
  /// Bounds `taken`; -1 is no bound.
  void set_memory_limit(std::int64_t bytes) const;
  /// Bounds the pool's wholly idle blocks; -1 is no bound.
  void set_pool_limit(std::int64_t bytes) const;
  /// While the token lives, `collect` is called before `fits` or an allocation gives up.
  [[nodiscard]] std::shared_ptr<void> on_memory_pressure(std::function<void()> collect) const;

  // Copies come after the work queued before them. The host's memory may change as soon as the call returns. `at` and
  // `count` are in f32s, or in bytes for the _bytes forms; -1 reads to the end.
  [[nodiscard]] Buffer upload(List<float> data) const;
  [[nodiscard]] Buffer upload_bytes(List<std::byte> data) const;
  void write(const Buffer& buffer, List<float> data, std::int64_t at = 0) const;
  void write_bytes(const Buffer& buffer, List<std::byte> data, std::int64_t at = 0) const;
  [[nodiscard]] std::vector<float> download(const Buffer& buffer, std::int64_t count = -1, std::int64_t at = 0) const;
  [[nodiscard]] std::vector<std::byte> download_bytes(const Buffer& buffer, std::int64_t size = -1,
                                                      std::int64_t at = 0) const;
  /// Reads parts of an open file to the device, on several threads. Only Windows moves the file's position.
  [[nodiscard]] Buffer upload_file(NativeFile file, std::int64_t offset, std::int64_t size) const;
  void read_files(NativeFile file, List<FileRead> reads) const;

  /// Its contents are undefined.
  [[nodiscard]] Pinned pinned(std::int64_t size) const;
  /// Copies all of `buffer` to `pinned` from byte `at`. It is done on return.
  void read_into(const Buffer& buffer, const Pinned& pinned, std::int64_t at) const;
  /// Starts to fill `target` from byte `at` of `pinned`, after the work before and beside later kernels. It keeps both
  /// until it is done.
  void copy_ahead(const Buffer& target, const Pinned& pinned, std::int64_t at) const;
  /// Later kernels start after all copies begun so far. The host does not wait.
  void await_copies() const;
  /// dst[o * dst_row + dst_off + j] = src[o * src_row + src_off + j] for o < outer and j < len, in elements.
  void copy_rows(DType dtype, const Buffer& dst, const Buffer& src, std::int64_t outer, std::int64_t len,
                 std::int64_t src_row, std::int64_t src_off, std::int64_t dst_row, std::int64_t dst_off) const;
  /// Zeroes `count` words of 4 bytes from word `first`.
  void zero(const Buffer& buffer, std::int64_t first, std::int64_t count) const;

  /// The kernel that runs `program`. An equal program is compiled once, and then only looked up.
  [[nodiscard]] Kernel compile(const Program& program) const;
  /// The same for the Program that `make()` gives, which is called each time.
  template <std::invocable F>
  [[nodiscard]] Kernel compile(F make) const {
    return compile(make());
  }
  /// The same, but `make` is not called again while the key, its type and the bytes that it captures are as before.
  /// So `key` must tell apart all that it reaches by reference. Keys that start with "giz." are the library's.
  template <class F>
  Kernel compile(std::string_view key, F make) const {
    return compile_once(key, detail::ClosureIdentity::of(make), detail::Callback<Program()>::of(make));
  }
  /// The same for a raw kernel: the entry `name` in the text that `source()` gives, in the device's own language.
  template <class F>
  Kernel kernel(std::string_view key, std::string_view name, F source, Launching launching = {}) const {
    return compile_raw_once(key, name, detail::ClosureIdentity::of(source), detail::Callback<std::string()>::of(source),
                            launching);
  }
  /// Queues `blocks` workgroups, which may be 0, of the Builder's `threads`.
  void run(const Kernel& kernel, std::int64_t blocks, int threads, List<Buffer> buffers,
           List<Scalar> scalars = {}) const;
  /// The same with the address of each parameter's value. It copies the values and keeps no buffer. Throws
  /// `unavailable` where the target has no addresses.
  void launch(const Kernel& kernel, std::int64_t blocks, int threads, List<void*> arguments) const;
  // The same two for a grid of two or three dimensions, such as {columns, rows}. A raw kernel's has at most 65535
  // workgroups along y and z.
  void run(const Kernel& kernel, Dim3 blocks, int threads, List<Buffer> buffers, List<Scalar> scalars = {}) const;
  void launch(const Kernel& kernel, Dim3 blocks, int threads, List<void*> arguments) const;
  /// While the token lives, the lines that kernels print go to `take_line`, and not to standard output.
  [[nodiscard]] std::shared_ptr<void> on_print(std::function<void(std::string_view)> take_line) const;
  /// How many such workgroups run at once on the whole device, or 0 where the driver does not say.
  [[nodiscard]] std::int64_t slots(const Kernel& kernel, int threads) const;
  /// For raw kernels: the copy engine's map of `rows` rows in `buffer`, which it keeps. `swizzle` is 0, 32, 64 or 128.
  [[nodiscard]] Buffer tensor_map(const Buffer& buffer, std::int64_t row_bytes, std::int64_t rows, std::int64_t pitch,
                                  std::int64_t box_bytes, std::int64_t box_rows, std::int64_t swizzle) const;

  /// Calls `work()` once, keeps the kernels that this thread queues in it, and queues them once on return. `work` may
  /// allocate and upload, but may not wait or copy otherwise. It updates what it reads with `assign`, not with `=`.
  template <class F>
  Recording record(F work) const {
    return record_work(detail::Callback<void()>::of(work));
  }
  /// Gives what `work` would give if it ran again with the same values on the host, in the same memory.
  void replay(const Recording& recording) const;
  /// Lets go of its memory now, for all copies of the handle.
  void release(const Recording& recording) const;

  /// From here on each launch runs alone and is timed.
  void start_profile() const;
  /// Whether a profile has been started and not yet taken.
  [[nodiscard]] bool profiling() const;
  /// Stops profiling, and gives the times with the slowest first.
  std::vector<KernelTime> profile() const;

  /// The choice for which `work(choice)` queues the fastest work; the caller then runs it. A key is measured once and
  /// kept in the cache folder. What a trial writes is put back; with no room for that, it is the first choice. `launch`
  /// hides its buffers, so work that calls it lists those that it writes in `preserve`.
  template <class F>
  std::int64_t tune(std::string_view key, List<std::int64_t> choices, F work, List<Buffer> preserve = {}) const {
    return tune_work(key, choices, detail::Callback<void(std::int64_t)>::of(work), preserve);
  }
  /// The known winners, as "CHOICE KEY" lines.
  [[nodiscard]] std::string tunings() const;
  /// Takes such lines, and skips those that it cannot read.
  void learn(std::string_view text) const;
  /// The file under `folder` that keeps this model's tunings.
  [[nodiscard]] std::filesystem::path tunings_file(const std::filesystem::path& folder) const;
  /// Every `tune` now takes its choice at `position`, or its last, and measures and keeps nothing; -1 ends that.
  void force(std::int64_t position) const;

  /// Gives 16-bit and quantized products the reference order of additions, and turns the hardware's approximations off
  /// in array operations. Such products and elementwise results then have the same bits on every device.
  void set_exact(bool exact) const;
  /// Whether that is on.
  [[nodiscard]] bool exact() const;
  /// Lets f32 products use matrix units that keep 10 fraction bits of each operand. `set_exact` overrides it.
  void set_tf32(bool tf32) const;
  [[nodiscard]] bool tf32() const;
  /// Makes a row's bits in products, norms and attention depend neither on the other rows nor on their number.
  void set_batch_invariant(bool invariant) const;
  [[nodiscard]] bool batch_invariant() const;
  /// Lets the tuner pick the vendor's matrix library, whose bits differ from ours.
  void use_vendor_blas(bool use) const;
  /// Whether that was asked for and the library has loaded.
  [[nodiscard]] bool vendor_blas() const;
  /// Row-major c[m, n] = a[m, k] x b[k, n] by that library, added in f32. A transposed operand is stored the other way.
  void vendor_matmul(const Buffer& c, const Buffer& a, const Buffer& b, DType input, DType output, std::int64_t m,
                     std::int64_t k, std::int64_t n, bool transpose_a, bool transpose_b) const;

  /// False for an empty handle.
  explicit operator bool() const { return device_ != nullptr; }

 private:
  friend detail::Handles;

  Kernel compile_once(std::string_view key, detail::ClosureIdentity closure, detail::Callback<Program()> make) const;
  Kernel compile_raw_once(std::string_view key, std::string_view name, detail::ClosureIdentity closure,
                          detail::Callback<std::string()> source, Launching launching) const;
  void run_foreign_work(List<Buffer> outputs, List<Buffer> inputs, detail::Callback<void(std::uint64_t)> work) const;
  Recording record_work(detail::Callback<void()> work) const;
  std::int64_t tune_work(std::string_view key, List<std::int64_t> choices, detail::Callback<void(std::int64_t)> work,
                         List<Buffer> preserve) const;

  std::shared_ptr<core::Device> device_;
};

/// Takes the tunings of this model that are kept under `folder`, if there are any.
void load_tunings(const Gpu& gpu, const std::filesystem::path& folder);
/// Adds the device's tunings to those under `folder`. False when there was nothing to add.
bool save_tunings(const Gpu& gpu, const std::filesystem::path& folder);

}  // namespace giz

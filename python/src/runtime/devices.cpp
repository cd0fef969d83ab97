// Opening devices, and a Gpu's modes, memory, recordings and figures.
#include "python/src/bindings.hpp"
// After Python.h.
#include <giz/version.hpp>

#include "core/src/library.hpp"
#include "tensor/src/array/data.hpp"

namespace giz::python {
namespace {

/// The devices that Python has opened. They stay open until it exits, so that their kernels and pools last.
class OpenDevices {
 public:
  [[nodiscard]] static OpenDevices& all() {
    static auto* const devices = new OpenDevices();  // A daemon thread may outlive the static destructors.
    return *devices;
  }

  Gpu keep(Gpu gpu) {
    const std::lock_guard lock(mutex_);
    if (std::ranges::none_of(kept_, [&](const Kept& kept) { return kept.gpu.same(gpu); }))
      kept_.push_back({gpu, gpu.on_memory_pressure(collect_garbage)});
    return gpu;
  }

  /// No name is the default device.
  [[nodiscard]] Gpu find(const std::optional<std::string>& name) {
    {
      const std::lock_guard lock(mutex_);
      if (const auto known = named_.find(name); known != named_.end()) return known->second;
    }
    Gpu gpu = keep(open_or_cpu({.device = name}));
    const std::lock_guard lock(mutex_);
    return named_.try_emplace(name, std::move(gpu)).first->second;
  }

  void set_default(Gpu gpu) {
    const std::lock_guard lock(mutex_);
    named_[std::nullopt] = std::move(gpu);
  }

  /// Each device then closes with its last array, as in C++.
  void let_go() {
    std::unique_lock lock(mutex_);
    const auto kept = std::exchange(kept_, {});
    const auto named = std::exchange(named_, {});
    lock.unlock();
  }

 private:
  struct Kept {
    Gpu gpu;
    std::shared_ptr<void> collector;
  };

  /// Python's collector does not know that a cycle holds device memory.
  static void collect_garbage() {
    const Locked gil;
    nb::module_::import_("gc").attr("collect")();
  }

  std::mutex mutex_;
  std::vector<Kept> kept_;
  std::map<std::optional<std::string>, Gpu> named_;
};

/// Binds a function of Options, with their fields as its keywords.
template <class Result>
void def_with_options(nb::module_& module, const char* name, Result (*function)(const Options&), const char* doc) {
  using Path = std::filesystem::path;
  module.def(
      name,
      [function](const std::optional<std::string>& device, const std::vector<Path>& plugin_path,
                 const std::optional<Path>& cache, const std::optional<Path>& sources,
                 const std::optional<std::map<std::string, std::string>>& plugin) {
        return function({device, plugin_path, cache, sources, plugin.value_or(decltype(Options::plugin){})});
      },
      "device"_a = nb::none(), nb::kw_only(), "plugin_path"_a = nb::tuple(), "cache"_a = nb::none(),
      "sources"_a = nb::none(), "plugin"_a = nb::none(), unlocked, doc);
}

void bind_opening(nb::module_& module) {
  def_with_options<std::optional<Gpu>>(
      module, "open",
      [](const Options& options) {
        const std::optional<Gpu> gpu = open(options);
        return gpu ? OpenDevices::all().keep(*gpu) : gpu;
      },
      "The selected GPU, such as 'cuda:1', or None if none was required and there is none.\n\n"
      "Each argument wins over its GIZLANG_ variable, and one that an open device cannot follow is an error.");
  def_with_options<Gpu>(
      module, "open_or_cpu", [](const Options& options) { return OpenDevices::all().keep(open_or_cpu(options)); },
      "The cpu device where `open` gives None.");
  def_with_options(module, "unavailable_reason", unavailable_reason, "Why `open` would give None or raise.");
  module.def(
      "default_device", [] { return Device().get(); }, unlocked,
      "Where arrays are made unless a device is named: at first that of `open_or_cpu()`.");
  module.def(
      "set_default_device", [](const Device& device) { OpenDevices::all().set_default(device.get()); }, "device"_a,
      unlocked, "Sets it for all threads.");
  module.def("_device", [](const Device& device) { return device.get(); }, "device"_a.none(), unlocked);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] { OpenDevices::all().let_go(); }, unlocked));
}

nb::object figures_class(const char* name) { return nb::module_::import_("gizgpu._figures").attr(name); }

void bind_figures(nb::class_<Gpu>& gpus) {
  const auto def_bytes = [&](const char* name, std::int64_t (Gpu::*figure)() const, const char* doc) {
    gpus.def(name, figure, unlocked, doc);
  };
  def_bytes("used", &Gpu::used, "The bytes of live arrays.");
  def_bytes("peak", &Gpu::peak, "The most bytes that were used since `reset_peak`.");
  def_bytes("taken", &Gpu::taken, "The bytes held from the driver, the pool's idle blocks included.");
  def_bytes("room", &Gpu::room, "The bytes that the driver can still give, within the limit.");
  gpus.def(
      "memory",
      [](const Gpu& gpu) {
        const DeviceMemory memory = gpu.memory();
        return figures_class("DeviceMemory")(memory.free, memory.total);
      },
      nb::sig("def memory(self) -> gizgpu._figures.DeviceMemory"), "The driver's own figures.");
  gpus.def(
      "stats",
      [](const Gpu& gpu) {
        const GpuStats stats = gpu.stats();
        return figures_class("GpuStats")(stats.launches, stats.compiles, stats.tunes, stats.driver_allocations,
                                         stats.pool_hits, stats.downloads, stats.syncs, stats.cache_hits, stats.submits,
                                         stats.pipelines);
      },
      nb::sig("def stats(self) -> gizgpu._figures.GpuStats"), "Counts since the device opened.");
  gpus.def(
      "profile",
      [](const Gpu& gpu) {
        nb::list rows;
        for (const KernelTime& time : without_gil([&] { return gpu.profile(); }))
          rows.append(figures_class("KernelTime")(time.key, time.blocks, time.launches, time.ns));
        return rows;
      },
      nb::sig("def profile(self) -> list[gizgpu._figures.KernelTime]"),
      "Stops profiling, and gives the times with the slowest first.");
}

void bind_controls(nb::class_<Gpu>& gpus) {
  const auto def_action = [&](const char* name, void (Gpu::*action)() const, const char* doc) {
    gpus.def(name, action, unlocked, doc);
  };
  def_action("reset_peak", &Gpu::reset_peak, "Starts `peak` again from `used`.");
  def_action("trim", &Gpu::trim, "Gives the pool's idle blocks back to the driver.");
  def_action("start_profile", &Gpu::start_profile, "From here to `profile`, each kernel runs alone and is timed.");
  gpus.def("fits", &Gpu::fits, "size"_a, unlocked, "Whether so many bytes could be had now.")
      .def("set_memory_limit", &Gpu::set_memory_limit, "bytes"_a, unlocked, "Bounds `taken`; -1 is no bound.")
      .def("set_pool_limit", &Gpu::set_pool_limit, "bytes"_a, unlocked, "Bounds the idle blocks; -1 is no bound.");

  const auto def_mode = [&](const char* name, bool (Gpu::*get)() const, const char* setter,
                            void (Gpu::*set)(bool) const, const char* doc) {
    gpus.def_prop_ro(name, get, doc).def(setter, set, "on"_a, unlocked, doc);
  };
  def_mode("exact", &Gpu::exact, "set_exact", &Gpu::set_exact,
           "Whether 16-bit and quantized results have the same bits on every device.");
  def_mode("tf32", &Gpu::tf32, "set_tf32", &Gpu::set_tf32,
           "Whether float32 products may keep only 10 fraction bits of each operand.");
  def_mode("batch_invariant", &Gpu::batch_invariant, "set_batch_invariant", &Gpu::set_batch_invariant,
           "Whether a row's bits depend neither on the other rows nor on their number.");
  def_mode("vendor_blas", &Gpu::vendor_blas, "use_vendor_blas", &Gpu::use_vendor_blas,
           "Whether the tuner may pick the vendor's matrix library.");
}

void bind_recordings(nb::module_& module, nb::class_<Gpu>& gpus) {
  // The result lies in the instance's dict, where the collector sees it.
  nb::class_<Recording>(module, "Recording", nb::dynamic_attr(), "Kernels that can be run again as one.")
      .def_prop_ro(
          "result", [](nb::handle_t<Recording> self) { return nb::object(self.attr("_result")); },
          nb::sig("def result(self) -> typing.Any"), "What the work returned. Each replay fills its arrays again.");
  gpus.def(
      "record",
      [](const Gpu& gpu, const nb::callable& work) {
        nb::object result;
        nb::object recording = nb::cast(without_gil([&] {
          return gpu.record([&] {
            const Locked gil;
            result = nb::module_::import_("gizgpu._recording").attr("call_watched")(work);
          });
        }));
        recording.attr("_result") = result;
        return recording;
      },
      nb::sig("def record(self, work: collections.abc.Callable[[], object], /) -> Recording"),
      "Calls `work` once, keeps the kernels that it queues, and runs them once.\n\n"
      "It may not wait or download, and it updates what it reads in place: `p += 1`, not `p = p + 1`.");
  module.def("_was_read", [](const Array& x) { return library::was_read(tensor::ArrayAccess::watched(x)); });
  gpus.def("replay", &Gpu::replay, "recording"_a, unlocked, "Runs its kernels again, on the same memory.")
      .def("release", &Gpu::release, "recording"_a, unlocked, "Lets go of its memory now.");
}

}  // namespace

Gpu Device::get() const { return gpu ? gpu : OpenDevices::all().find(name); }

void bind_devices(nb::module_& module) {
  module.attr("_version") = library_version;
  nb::class_<Gpu> gpus(module, "Gpu", "An open device. Any thread may use it.");
  gpus.def_prop_ro("kind", &Gpu::kind, "The plugin's name, such as 'cuda' or 'cpu'.")
      .def_prop_ro("arch", &Gpu::arch, "The instruction set, such as 'sm_90'.")
      .def_prop_ro("name", &Gpu::name, "The model.")
      .def_prop_ro("index", &library::device_index, "Its place among the devices of its driver.")
      .def("supports", &Gpu::supports, "dtype"_a, "Whether its arrays can have that dtype.")
      .def(
          "others",
          [](const Gpu& gpu) {
            std::vector<Gpu> others = gpu.others();
            for (const Gpu& other : others) OpenDevices::all().keep(other);
            return others;
          },
          unlocked, "Opens the plugin's other devices.")
      .def(
          "sync",
          [](const Gpu& gpu) {
            wait_for_all_queues(gpu);
            gpu.sync();
          },
          unlocked, "Waits for every queue, and raises the oldest fault of this thread's kernels.")
      .def("__eq__", &Gpu::same, nb::is_operator())
      .def("__hash__", [](const Gpu& gpu) { return library::device_index(gpu); })
      .def("__repr__", [](const Gpu& gpu) {
        return nb::str("<Gpu {}:{}, {} ({})>").format(gpu.kind(), library::device_index(gpu), gpu.name(), gpu.arch());
      });
  bind_figures(gpus);
  bind_controls(gpus);
  bind_recordings(module, gpus);
  bind_opening(module);
}

}  // namespace giz::python

#include "core/src/kernels/compile.hpp"

#include <boost/container/small_vector.hpp>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/lower/lower.hpp"
#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"
#include "core/src/system/process.hpp"

namespace giz {

using detail::Handles;

namespace core {
namespace {

/// One kernel on its way to the device: from the disk cache or the bundle if it is there, and else from its source.
class Build {
 public:
  /// `meaning` differs whenever the source would. The source is made only if it is needed.
  Build(Device& device, KernelState& kernel, std::string_view meaning, std::function<std::string()> make_source)
      : device_(device), backend_(device.backend), kernel_(kernel), make_source_(std::move(make_source)) {
    digest_ = digest_of({meaning, ir::fingerprint(backend_.target_info()), backend_.kind(),
                         device.request.plugin->build(), compiler()});
  }

  void load(plugin::KernelImage image) {
    image_ = image;
    if (device_.settings.sources) save_source();
    if (!compiler().empty() && load_cached()) return;
    if (load_bundled()) return;
    const std::int64_t start = monotonic_nanoseconds();
    std::string compiled;
    try {
      compiled = device_.pool.making_room([&] { return compile(); });
      load_image(compiled);
    } catch (const GpuError& error) {
      if (error.kind() != GpuError::Kind::compile) throw;
      throw_error(error.kind(), "the kernel \"{}\" does not compile: {}\n{}", kernel_.key, error.what(), whereabouts());
    }
    if (kernel_.is_counted) ++device_.counters.compiles;
    log_debug("compiled \"{}\" in {:.1f} ms", kernel_.key, static_cast<double>(monotonic_nanoseconds() - start) / 1e6);
    if (!compiler().empty()) device_.disk_cache.store(digest_, compiled);
  }

 private:
  [[nodiscard]] std::string_view compiler() const { return text_of(backend_.info().compiler); }

  const std::string& source() {
    if (!source_) source_ = make_source_();
    return *source_;
  }

  /// Keys that differ only in characters that a file name cannot hold still get files of their own.
  [[nodiscard]] std::string source_name() const {
    return formatted("{}-{}.{}", to_identifier(kernel_.key), digest_of({kernel_.key, digest_}).substr(0, 8),
                     device_.request.plugin->source_extension());
  }

  void save_source() {
    const fs::path& folder = *device_.settings.sources;
    const std::string& text = source();
    try {
      create_folder(folder);
      replace_file(folder / source_name(), text);
      saved_ = folder / source_name();
    } catch (const GpuError& error) {
      warn_about(folder.string(), formatted("kernels' sources are not saved: {}", error.what()));
    }
  }

  [[nodiscard]] std::string whereabouts() {
    if (!source_) return "no source was printed";
    if (!saved_) saved_ = device_.disk_cache.keep_source(source_name(), *source_);
    return saved_ ? formatted("its source is saved in {}", saved_->string()) : "its source could not be saved";
  }

  [[nodiscard]] std::string compile() {
    plugin::Compiler* const extension = backend_.extensions().compiler;
    if (extension == nullptr) return source();
    TextSink image;
    backend_.check(extension->compile({source().c_str(), source().size()}, image));
    return image.take();
  }

  void load_image(const std::string& bytes) {
    image_.image = {bytes.c_str(), bytes.size()};
    plugin::Kernel* loaded = nullptr;
    device_.pool.making_room([&] { backend_.check(backend_.device().load(image_, loaded)); });
    if (loaded == nullptr) throw GpuError(GpuError::Kind::compile, "the plugin gave no kernel");
    kernel_.loaded.reset(loaded);
    // A driver adds tables of its own, and code takes whole pages.
    constexpr std::size_t overhead = 64 << 10;
    kernel_.footprint = static_cast<std::int64_t>(overhead + bytes.size() +
                                                  kernel_.module.instructions.size() * 2 * sizeof(ir::Instruction));
  }

  [[nodiscard]] bool load_cached() {
    const std::optional<std::string> cached = device_.disk_cache.load(digest_);
    return cached && load_kept(*cached, "cache");
  }

  [[nodiscard]] bool load_bundled() {
    const std::string* const image = device_.bundle.has_images() ? device_.bundle.image_of(source()) : nullptr;
    return image != nullptr && load_kept(*image, "bundle");
  }

  [[nodiscard]] bool load_kept(const std::string& image, std::string_view place) {
    try {
      load_image(image);
    } catch (const GpuError& error) {
      if (error.kind() != GpuError::Kind::compile) throw;
      log_debug("the {}'s image of \"{}\" was refused: {}", place, kernel_.key, error.what());
      return false;
    }
    if (kernel_.is_counted) ++device_.counters.cache_hits;
    log_debug("read \"{}\" from the {}", kernel_.key, place);
    return true;
  }

  Device& device_;
  Backend& backend_;
  KernelState& kernel_;
  std::function<std::string()> make_source_;
  std::string digest_;
  plugin::KernelImage image_;
  std::optional<std::string> source_;
  std::optional<fs::path> saved_;
};

std::shared_ptr<KernelState> new_kernel(Device& device, std::string_view key) {
  static std::atomic<std::uint64_t> serials = 0;
  const std::shared_ptr<KernelState> kernel(new KernelState(), [](KernelState* unused) {
    Queues& queues = unused->device->queues;
    queues.retire({.work = unused->loaded ? queues.positions() : Points()}, [unused] { delete unused; });
  });
  kernel->device = &device;
  kernel->key = key;
  kernel->serial = ++serials;
  return kernel;
}

void note_parameters(const ir::Module& authored, KernelState& kernel) {
  kernel.buffers.resize(authored.view().buffer_count());
  for (const ir::Memory& memory : authored.memories) {
    if (!memory.is_buffer()) continue;
    const bool written = memory.space == ir::Space::output;
    kernel.buffers[memory.parameter] = {memory.dtype, written, memory.early};
    kernel.output_count += written ? 1 : 0;
    kernel.has_early_inputs |= memory.early;
  }
  kernel.scalar_count = authored.scalars.size();
  kernel.awaits_grid = kernel.program.uses(ir::Op::await_grid);
}

const ir::Module& authored_module(std::string_view key, const Program& program) {
  if (!program) throw_usage("compile: the callback for the key \"{}\" gave an empty Program", key);
  return ir::module_of(program);
}

SharedKernel build_program(Device& device, std::string_view key, const Program& program, Counted counted) {
  const std::int64_t start = monotonic_nanoseconds();
  const ir::Module& authored = authored_module(key, program);
  const ir::TargetInfo& target = device.backend.target_info();
  ir::Lowered lowered = ir::lower(authored, target);

  std::shared_ptr<KernelState> kernel = new_kernel(device, key);
  kernel->module = std::move(lowered.module);
  kernel->program = kernel->module.view();
  kernel->word_buffers = std::move(lowered.word_buffers);
  kernel->reads_grid = lowered.reads_grid;
  kernel->prints = lowered.prints;
  if (lowered.prints) device.pool.making_room([&] { device.print_log.prepare(); });
  if (!lowered.requirements.empty())
    kernel->requirements = std::make_shared<Requirements>(std::move(lowered.requirements));
  kernel->is_counted = counted == Counted::yes;
  note_parameters(authored, *kernel);
  Build(device, *kernel, ir::fingerprint(kernel->program), [&] {
    return device.request.plugin->print(kernel->program, target);
  }).load({.program = &kernel->program});
  log_debug("\"{}\" was ready in {:.2f} ms", key, static_cast<double>(monotonic_nanoseconds() - start) * 1e-6);
  if (device.rehearsal) device.rehearsal->collect(authored);
  device.kernels.observers.notify(key, program);
  return kernel;
}

SharedKernel build_raw(Device& device, std::string_view key, const std::string& entry, const std::string& source,
                       Launching launching) {
  Argument{"kernel", "launching.shared"}.require_not_negative(launching.shared);
  if (const Target& target = device.backend.target(); launching.shared > target.shared_bytes)
    throw_unavailable("kernel: \"{}\" asks for {} bytes of workgroup memory, and {} has {}", key, launching.shared,
                      target.arch, target.shared_bytes);
  std::shared_ptr<KernelState> kernel = new_kernel(device, key);
  kernel->awaits_grid = launching.after;
  Build(device, *kernel, digest_of({"raw", entry, source}), [&] {
    return source;
  }).load({.entry = entry.c_str(), .shared_bytes = launching.shared});
  return kernel;
}

/// A name in the kernel table, from parts that cannot run into each other. A short one allocates nothing.
class Name {
 public:
  Name() = default;
  Name(std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) {
      const std::size_t size = part.size();
      for (const std::string_view bytes : {bytes_of(size), part}) text_.insert(text_.end(), bytes.begin(), bytes.end());
    }
  }
  operator std::string_view() const { return {text_.data(), text_.size()}; }

  template <class T>
  [[nodiscard]] static std::string_view bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }

 private:
  boost::container::small_vector<char, 192> text_;
};

/// The kernel of that name, or else what `build` gives, which is then kept under it. An empty name keeps nothing.
template <class F>
SharedKernel find_or_build(Device& device, std::string_view name, F build) {
  SharedKernel kernel = device.kernels.find(name);
  if (kernel) return kernel;
  kernel = build();
  if (!name.empty()) device.kernels.add(name, kernel);
  return kernel;
}

/// The same, with one thread at a time at work on the key.
template <class F>
SharedKernel find_or_claim(Device& device, std::string_view operation, std::string_view key, std::string_view name,
                           F build) {
  if (SharedKernel known = device.kernels.find(name)) return known;
  const Claims::Claim claim(device.kernels.claims, operation, key);
  return find_or_build(device, name, build);
}

Name name_by_content(std::string_view key, const Program& program) {
  return {key, digest_of({ir::fingerprint(authored_module(key, program).view())})};
}

/// A handle that keeps the device open, and lets go of the kernel first.
Kernel handle_of(std::shared_ptr<Device> device, SharedKernel kernel) {
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<Device>, SharedKernel>>(std::move(device), std::move(kernel));
  return Handles::handle<Kernel>(SharedKernel(both, both->second.get()));
}

}  // namespace

SharedKernel compile(Device& device, std::string_view key, detail::Callback<Program()> make, Counted counted) {
  return find_or_claim(device, "compile", key, key, [&] { return build_program(device, key, make(), counted); });
}

}  // namespace core

using core::Name;

const std::string& Kernel::key() const {
  if (!state_) core::Argument{"key", "kernel"}.refuse_empty();
  return state_->key;
}

Kernel Gpu::compile(const Program& program) const {
  core::Device& device = Handles::usable(*this, "compile");
  if (!program) core::Argument{"compile", "program"}.refuse_empty();
  const std::string& key = program.name();
  return core::handle_of(device_, core::find_or_claim(device, "compile", key, core::name_by_content(key, program), [&] {
                           return core::build_program(device, key, program, core::Counted::yes);
                         }));
}

Kernel Gpu::compile_once(std::string_view key, detail::ClosureIdentity closure,
                         detail::Callback<Program()> make) const {
  core::Device& device = Handles::usable(*this, "compile");
  core::require_user_key("compile", key);
  std::shared_ptr<core::Device> open = device_;  // `make` may drop this very handle.
  const Name name = closure.type != nullptr ? Name{key, Name::bytes_of(closure.type), closure.bytes} : Name();
  core::SharedKernel kernel = core::find_or_claim(device, "compile", key, name, [&] {
    const Program program = make();
    return core::find_or_build(device, core::name_by_content(key, program),
                               [&] { return core::build_program(device, key, program, core::Counted::yes); });
  });
  return core::handle_of(std::move(open), std::move(kernel));
}

Kernel Gpu::compile_raw_once(std::string_view key, std::string_view name, detail::ClosureIdentity closure,
                             detail::Callback<std::string()> source, Launching launching) const {
  core::Device& device = Handles::usable(*this, "kernel");
  core::require_user_key("kernel", key);
  std::shared_ptr<core::Device> open = device_;  // `source` may drop this very handle.
  const std::string_view shared = Name::bytes_of(launching.shared), after = Name::bytes_of(launching.after);
  const Name by_closure =
      closure.type != nullptr ? Name{key, name, shared, after, Name::bytes_of(closure.type), closure.bytes} : Name();
  core::SharedKernel kernel = core::find_or_claim(device, "kernel", key, by_closure, [&] {
    const std::string text = source();
    return core::find_or_build(device, Name{key, name, shared, after, core::digest_of({text})},
                               [&] { return core::build_raw(device, key, std::string(name), text, launching); });
  });
  return core::handle_of(std::move(open), std::move(kernel));
}

Kernel library::compile_once(const Gpu& gpu, std::string_view key, detail::Callback<Program()> make) {
  return Handles::handle<Kernel>(core::compile(Handles::usable(gpu, "compile"), key, make));
}

}  // namespace giz

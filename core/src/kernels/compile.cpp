#include "core/src/kernels/compile.hpp"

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

/// One kernel on its way to the device: from the disk cache if it is there, and else from its source.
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
    const std::int64_t start = monotonic_nanoseconds();
    std::string compiled;
    try {
      compiled = compile();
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
      warn_about(folder, formatted("kernels' sources are not saved: {}", error.what()));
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
  }

  [[nodiscard]] bool load_cached() {
    const std::optional<std::string> cached = device_.disk_cache.load(digest_);
    if (!cached) return false;
    try {
      load_image(*cached);
    } catch (const GpuError& error) {
      if (error.kind() != GpuError::Kind::compile) throw;
      log_debug("the cached image of \"{}\" was refused: {}", kernel_.key, error.what());
      return false;
    }
    if (kernel_.is_counted) ++device_.counters.cache_hits;
    log_debug("read \"{}\" from the cache", kernel_.key);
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

std::unique_ptr<KernelState> new_kernel(Device& device, std::string_view key) {
  auto kernel = std::make_unique<KernelState>();
  kernel->device = &device;
  kernel->key = key;
  kernel->unowned =
      Handles::handle<Kernel>(std::shared_ptr<const KernelState>(std::shared_ptr<Device>(), kernel.get()));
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

const KernelState& build_program(Device& device, std::string_view key, const Program& program, Counted counted) {
  if (!program) throw_usage("compile: the callback for the key \"{}\" gave an empty Program", key);
  const ir::Module& authored = ir::module_of(program);
  const ir::TargetInfo& target = device.backend.target_info();
  ir::Lowered lowered = ir::lower(authored, target);

  std::unique_ptr<KernelState> kernel = new_kernel(device, key);
  kernel->module = std::move(lowered.module);
  kernel->program = kernel->module.view();
  kernel->word_buffers = std::move(lowered.word_buffers);
  kernel->is_counted = counted == Counted::yes;
  note_parameters(authored, *kernel);
  Build(device, *kernel, ir::fingerprint(kernel->program), [&] {
    return device.request.plugin->print(kernel->program, target);
  }).load({.program = &kernel->program});
  return device.kernels.add(std::move(kernel), lowered.requirements);
}

const KernelState& build_raw(Device& device, std::string_view key, const std::string& entry, const std::string& source,
                             Launching launching) {
  std::unique_ptr<KernelState> kernel = new_kernel(device, key);
  kernel->awaits_grid = launching.after;
  Build(device, *kernel, digest_of({"raw", entry, source}), [&] {
    return source;
  }).load({.entry = entry.c_str(), .shared_bytes = launching.shared});
  return device.kernels.add(std::move(kernel), {});
}

}  // namespace

const KernelState& compile(Device& device, std::string_view key, detail::Callback<Program()> make, Counted counted) {
  if (const KernelState* const known = device.kernels.find(key)) return *known;
  const Claims::Claim claim(device.kernels.claims, "compile", key);
  if (const KernelState* const known = device.kernels.find(key)) return *known;
  const std::int64_t start = monotonic_nanoseconds();
  const Program program = make();
  const KernelState& kernel = build_program(device, key, program, counted);
  log_debug("\"{}\" was ready in {:.2f} ms", key, static_cast<double>(monotonic_nanoseconds() - start) * 1e-6);
  device.kernels.observers.notify(key, program);
  return kernel;
}

}  // namespace core

const std::string& Kernel::key() const {
  if (!state_) core::Argument{"key", "kernel"}.refuse_empty();
  return state_->key;
}

Kernel Gpu::compile_once(std::string_view key, detail::Callback<Program()> make) const {
  core::Device& device = Handles::usable(*this, "compile");
  core::require_user_key("compile", key);
  std::shared_ptr<core::Device> open = device_;  // `make` may drop this very handle.
  const core::KernelState& kernel = core::compile(device, key, make);
  return Handles::handle<Kernel>(std::shared_ptr<const core::KernelState>(std::move(open), &kernel));
}

Kernel Gpu::compile_raw_once(std::string_view key, std::string_view name, detail::Callback<std::string()> source,
                             Launching launching) const {
  core::Device& device = Handles::usable(*this, "kernel");
  core::require_user_key("kernel", key);
  std::shared_ptr<core::Device> open = device_;  // `source` may drop this very handle.
  const core::KernelState* kernel = device.kernels.find(key);
  if (kernel == nullptr) {
    core::Argument{"kernel", "launching.shared"}.require_not_negative(launching.shared);
    if (launching.shared > target().shared_bytes)
      throw_unavailable("kernel: \"{}\" asks for {} bytes of workgroup memory, and {} has {}", key, launching.shared,
                        arch(), target().shared_bytes);
    const core::Claims::Claim claim(device.kernels.claims, "kernel", key);
    kernel = device.kernels.find(key);
    if (kernel == nullptr) kernel = &core::build_raw(device, key, std::string(name), source(), launching);
  }
  return Handles::handle<Kernel>(std::shared_ptr<const core::KernelState>(std::move(open), kernel));
}

const Kernel& library::compile_once(const Gpu& gpu, std::string_view key, detail::Callback<Program()> make) {
  return core::compile(Handles::usable(gpu, "compile"), key, make).unowned;
}

}  // namespace giz

#include "core/src/plugins/loaded_plugin.hpp"

#include <cstddef>
#include <map>
#include <vector>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/support/fail.hpp"
#include "core/src/plugins/plugin_settings.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"
#include "core/src/system/paths.hpp"
#include "core/src/system/process.hpp"
#include "core/src/system/shared_objects.hpp"

namespace giz::core {
namespace {

void log_for_plugin(plugin::LogLevel level, const char* message) noexcept {
  if (level == plugin::LogLevel::debug) {
    log_debug("{}", message);
  } else {
    warn("{}", message);
  }
}

plugin::Status interpret_for_plugin(const plugin::Interpretation& run) noexcept {
  return plugin::guarded([&]() -> plugin::Status {
    std::vector<std::span<std::byte>> buffers;
    for (const plugin::HostRegion& region : run.buffers) buffers.emplace_back(region.data, region.bytes);
    try {
      ir::interpret(*run.program, {run.subgroup_size, run.blocks, buffers, {run.scalars.rows, run.scalars.size()}});
    } catch (const GpuError& error) {
      const bool is_fault = error.kind() == GpuError::Kind::fault;
      return plugin::fail(is_fault ? plugin::FailureKind::fault : plugin::FailureKind::usage, error.what());
    }
    return {};
  });
}

constexpr plugin::Host host = {.log = log_for_plugin, .interpret = interpret_for_plugin};

void check(plugin::Status status) {
  if (!status.ok()) throw to_error(*status.failure);
}

/// Whether the lowering can rewrite all others in these.
bool suffice(ir::DTypes dtypes) {
  using enum DType;
  const auto has_all = [&](ir::DTypes wanted) { return wanted.without(dtypes) == ir::dtypes::none; };
  const bool has_narrow = dtypes.without({i8, u8, u16, f8_e4m3, f8_e5m2, f16, bf16}) != dtypes;
  return has_all({boolean, i32, u32, f32}) && (!has_narrow || has_all({i8, u8, u16})) &&
         (!dtypes.has(f64) || dtypes.has(i64));
}

/// The core indexes, divides and lowers by these.
void check_target(const ir::TargetInfo& target) {
  const auto require = [](bool holds, std::string_view field) {
    if (!holds) throw_unavailable("the target that it describes has an impossible `{}`", field);
  };
  require(text_of(target.arch).size() < sizeof(target.arch), "arch");
  require(suffice(target.dtypes), "dtypes");
  require(target.has_fused_fma || !target.exact_f32, "exact_f32");
  require(target.subgroup_size > 0, "subgroup_size");
  require(target.max_threads > 0, "max_threads");
  require(target.compute_units > 0, "compute_units");
  require(target.matrix_unit_count >= 0 && target.matrix_unit_count <= std::ssize(target.matrix_units),
          "matrix_unit_count");
  for (const MatrixUnit& unit : std::span(target.matrix_units).first(target.matrix_unit_count))
    require(unit.threads > 0 && unit.rows > 0 && unit.columns > 0 && unit.depth > 0, "matrix_units");
}

/// A setting may be the cause, by its value or by its misspelt key.
void check(plugin::Status status, const PluginSettings& settings) {
  if (status.ok()) return;
  const GpuError error = to_error(*status.failure);
  settings.warn_of_unasked(Suspects::near_misses);
  const std::string text = settings.with_origins(error.what());
  throw error.kind() == GpuError::Kind::driver ? GpuError::from_driver(text, error.call(), error.code())
                                               : GpuError(error.kind(), text);
}

}  // namespace

GpuError to_error(const plugin::Failure& failure, std::string_view context) {
  using enum plugin::FailureKind;
  const std::string_view call = text_of(failure.call);
  std::string text = formatted("{}{}{}", context, context.empty() ? "" : ": ", text_of(failure.message));
  if (!call.empty() && text.find(call) == text.npos) append_formatted(text, " ({} gave {})", call, failure.code);
  switch (failure.kind) {
    case memory: return {GpuError::Kind::memory, text};
    case unavailable: return {GpuError::Kind::unavailable, text};
    case usage: return {GpuError::Kind::usage, text};
    case compile: return {GpuError::Kind::compile, text};
    case fault: return {GpuError::Kind::fault, text};
    default: return GpuError::from_driver(text, std::string(call), failure.code);
  }
}

void TextSink::append(const char* data, std::uint64_t size) noexcept {
  try {
    text_.append(data, size);
  } catch (const std::exception&) {
    out_of_memory_ = true;
  }
}

std::string TextSink::take() {
  if (out_of_memory_) throw GpuError(GpuError::Kind::memory, "the host has no room for a plugin's output");
  return std::move(text_);
}

LoadedPlugin& LoadedPlugin::load(PluginFile file) {
  using Table = std::map<std::pair<std::string, fs::path>, LoadedPlugin>;
  std::error_code error;
  if (!file.linked) file.path = real_path(file.path, error);
  if (error) throw_unavailable("it cannot be read: {}", error.message());
  const std::lock_guard lock(process_mutex());
  return process_table<Table>().try_emplace({file.name, file.path}, file).first->second;
}

LoadedPlugin::LoadedPlugin(const PluginFile& file) : name_(file.name) {
  const plugin::Entry* const entry = file.linked ? &*file.linked : load_plugin_entry(file.path);
  if (entry == nullptr) throw_unavailable("its entry is null");
  const auto require_version = [](std::string_view of, std::uint32_t theirs, std::uint32_t ours) {
    if (theirs != ours)
      throw_unavailable("it was built for {} version {}, and this library has version {}. Rebuild the plugin.", of,
                        theirs, ours);
  };
  require_version("plugin interface", entry->built_for_interface, plugin::interface_version);
  require_version("IR", entry->built_for_ir, ir::version);
  if (entry->size < sizeof(plugin::Entry) || entry->start == nullptr) throw_unavailable("its entry is incomplete");
  if (entry->built_for_revision > plugin::interface_revision)
    throw_unavailable(
        "it was built for revision {} of the plugin interface, and this library has revision {}. Update gizgpu, or "
        "rebuild the plugin.",
        entry->built_for_revision, plugin::interface_revision);
  plugin_ = entry->start(host);
  if (plugin_ == nullptr) throw_unavailable("it did not start");

  build_ = formatted("{} {}", bytes_in_file(file.path), time_written(file.path).time_since_epoch().count());
  log_debug("loaded the plugin {} from {}", name_, file.path.string());
}

std::string LoadedPlugin::source_extension() const { return to_identifier(plugin_->source_extension()); }

ir::TargetInfo LoadedPlugin::describe(const std::string& arch) const {
  ir::TargetInfo target;
  check(plugin_->describe(arch.c_str(), target));
  check_target(target);
  return target;
}

std::string LoadedPlugin::print(const ir::Program& program, const ir::TargetInfo& target) const {
  TextSink source;
  check(plugin_->print(program, target, source));
  return source.take();
}

std::string LoadedPlugin::cross_compile(const Settings& settings, const ir::TargetInfo& target,
                                        const std::string& source) const {
  plugin::CrossCompiler* const compiler = plugin::query<plugin::CrossCompiler>(*plugin_);
  if (compiler == nullptr) return source;
  TextSink image;
  check(compiler->compile(PluginSettings(settings, name_), target, {source.c_str(), source.size()}, image));
  return image.take();
}

int LoadedPlugin::count_devices(const Settings& settings) { return count_devices(PluginSettings(settings, name_)); }

int LoadedPlugin::count_devices(const PluginSettings& settings) {
  refuse_inherited_driver();
  std::int32_t count = 0;
  check(plugin_->count_devices(settings, count), settings);
  if (count < 1) throw_unavailable("it has no device");
  driver_generation_ = fork_generation;
  return count;
}

Owned<plugin::Device> LoadedPlugin::open(const Settings& settings, plugin::OpenRequest request,
                                         plugin::DeviceInfo& info, ir::TargetInfo& target) {
  refuse_inherited_driver();
  const PluginSettings own_settings(settings, name_);
  if (request.borrowed == nullptr) {
    if (const int count = count_devices(own_settings); request.index >= count)
      throw_unavailable("there is no device {}: {} has {}, numbered from 0", request.index, name_, count);
  }
  request.settings = &own_settings;
  plugin::Device* device = nullptr;
  check(plugin_->open(request, info, target, device), own_settings);
  if (device == nullptr) throw_unavailable("it gave no device");
  Owned<plugin::Device> owned(device);
  check_target(target);
  driver_generation_ = fork_generation;
  is_software_ = info.device_class != plugin::DeviceClass::gpu;
  // These two requests settle things that a plugin would otherwise ask its settings for.
  const bool is_plain = request.borrowed == nullptr && request.imitate == nullptr;
  own_settings.warn_of_unasked(is_plain ? Suspects::all : Suspects::near_misses);
  return owned;
}

bool LoadedPlugin::driver_was_inherited() const {
  const std::int64_t generation = driver_generation_;
  return !is_software_ && generation != not_started && generation != fork_generation;
}

void LoadedPlugin::refuse_inherited_driver() const {
  if (driver_was_inherited())
    throw_unavailable(
        "its driver was started before a fork, and cannot be used in the child. Fork first, or exec a new program.");
}

}  // namespace giz::core

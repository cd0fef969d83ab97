// Describing the processor, and opening it as a device.
#include "plugins/cpu/src/plugin.hpp"

#include <memory>
#include <utility>

#include "codegen/src/support/fail.hpp"
#include "plugins/cpu/src/device/compiling_device.hpp"
#include "plugins/cpu/src/device/interpreting_device.hpp"
#include "plugins/cpu/src/host/machine.hpp"
#include "plugins/cpu/src/print/printer.hpp"

namespace giz::cpu {
namespace {

constexpr int max_threads = 4096;

const Architecture& architecture_for(const plugin::OpenRequest& request) {
  if (request.borrowed != nullptr) throw_unavailable("the cpu device takes no borrowed device");
  if (request.index != 0)
    throw_unavailable("there is no cpu device {}: all cores together are device 0", request.index);
  const Architecture& architecture = find_architecture(request.imitate != nullptr ? request.imitate->arch : "");
  if (!host_can_run(architecture))
    throw_unavailable("this processor cannot run code for {0}. The device \"check:{0}\" interprets it",
                      architecture.name);
  return architecture;
}

bool is_llvm_off(const OwnSettings& settings) { return settings.word("library") == "off"; }

std::optional<LlvmLibrary> find_llvm(const OwnSettings& settings) {
  if (is_llvm_off(settings)) return std::nullopt;
  const std::string file = settings.text("library");
  try {
    return file.empty() ? LlvmLibrary::find() : LlvmLibrary(file);
  } catch (const GpuError& error) {
    throw_unavailable("{} cannot be used: {}. Name a libLLVM, or \"off\"", settings.name_of("library"), error.what());
  }
}

std::string_view why_no_llvm(const OwnSettings& settings) {
  return is_llvm_off(settings) ? "`cpu.library` is off"
                               : "no libLLVM 15 or later was found; install one, or name it in GIZLANG_CPU_LIBRARY";
}

}  // namespace

ir::TargetInfo CpuPlugin::target_named(std::string_view arch) const {
  return target_of(find_architecture(arch), usable_processors());
}

std::string CpuPlugin::source_of(const ir::Program& program, const ir::TargetInfo& target) const {
  return print_program(program, find_architecture(target.arch));
}

std::string CpuPlugin::image_of(std::string_view source, const ir::TargetInfo& target,
                                const OwnSettings& settings) const {
  const Architecture& architecture = find_architecture(target.arch);
  const std::optional<LlvmLibrary> library = find_llvm(settings);
  if (!library) throw_unavailable("nothing compiles for {}: {}", architecture.name, why_no_llvm(settings));
  return ObjectCompiler(*library, Processor::any_of(architecture)).compile(source);
}

std::optional<LlvmLibrary> CpuPlugin::load_llvm(const OwnSettings& settings) {
  std::optional<LlvmLibrary> library = find_llvm(settings);
  if (library) {
    log_debug(formatted("LLVM {} from {}", library->version(), library->path()));
  } else if (!has_warned_.exchange(true)) {
    host().log(plugin::LogLevel::warning,
               formatted("the cpu device interprets its kernels, which is slow: {}", why_no_llvm(settings)).c_str());
  }
  return library;
}

plugin::Device* CpuPlugin::device_for(const Opening& opening) {
  const auto& [request, settings, info, target] = opening;
  const Architecture& architecture = architecture_for(request);
  const int threads = settings.count("threads", max_threads).value_or(usable_processors());
  std::optional<LlvmLibrary> library = load_llvm(settings);
  target = target_of(architecture, library ? threads : 1);

  // Devices of one name share their tunings.
  const std::string_view variant = !library ? "interpreted" : request.imitate != nullptr ? architecture.name : "";
  plugin::set_text(info.name, variant.empty() ? processor_name() : formatted("{}, {}", processor_name(), variant));
  info.device_class = plugin::DeviceClass::software;
  if (!library) return new InterpretingDevice(host());
  auto compiling = std::make_unique<CompilingDevice>(std::move(*library), architecture, threads);
  plugin::set_text(info.compiler, compiling->compiler_identity());
  return compiling.release();
}

}  // namespace giz::cpu

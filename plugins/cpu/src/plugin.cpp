// Describing the processor, and opening it as a device.
#include "plugins/cpu/src/plugin.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "codegen/src/support/fail.hpp"
#include "plugins/cpu/src/device/interpreting_device.hpp"
#include "plugins/cpu/src/device/threaded_device.hpp"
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

/// Null if the bundle has no code that this processor runs, or none for the architecture that is asked for.
const Architecture* bundled_architecture(const plugin::OpenRequest& request, const Architecture& wanted) {
  if (request.imitate == nullptr) return best_for_host(request.bundled);
  return std::ranges::count(request.bundled, wanted.name) > 0 ? &wanted : nullptr;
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

void CpuPlugin::warn_of_interpreting(const Opening& opening) {
  if (has_warned_.exchange(true)) return;
  std::string message =
      formatted("the cpu device interprets its kernels, which is slow: {}", why_no_llvm(opening.settings));
  if (!opening.request.bundled.empty())
    append_formatted(message, ". The bundle is only for {}", joined(opening.request.bundled));
  host().log(plugin::LogLevel::warning, message.c_str());
}

plugin::Device* CpuPlugin::device_for(const Opening& opening) {
  const auto& [request, settings, info, target] = opening;
  const Architecture& wanted = architecture_for(request);
  const int threads = settings.count("threads", max_threads).value_or(usable_processors());
  std::optional<LlvmLibrary> library = find_llvm(settings);
  if (library) log_debug(formatted("LLVM {} from {}", library->version(), library->path()));
  const Architecture* const bundled = library ? nullptr : bundled_architecture(request, wanted);
  const Architecture& architecture = bundled != nullptr ? *bundled : wanted;
  const bool interprets = !library && bundled == nullptr;
  target = target_of(architecture, interprets ? 1 : threads);

  // Devices of one name share their tunings.
  std::string_view variant = request.imitate != nullptr ? architecture.name : "";
  if (!library) variant = interprets ? "interpreted" : "bundled";
  plugin::set_text(info.name, variant.empty() ? processor_name() : formatted("{}, {}", processor_name(), variant));
  info.device_class = plugin::DeviceClass::software;
  if (interprets) {
    warn_of_interpreting(opening);
    return new InterpretingDevice(host());
  }
  if (library) plugin::set_text(info.driver, formatted("LLVM {}", library->version()));
  auto device = std::make_unique<ThreadedDevice>(host(), std::move(library), architecture, threads);
  plugin::set_text(info.compiler, device->compiler_identity());
  return device.release();
}

}  // namespace giz::cpu

// Describing the processor, and opening it as a device.
#include "plugins/cpu/src/plugin.hpp"

#include <charconv>
#include <memory>
#include <utility>

#include "codegen/src/support/fail.hpp"
#include "plugins/common/src/failure.hpp"
#include "plugins/cpu/src/device/compiling_device.hpp"
#include "plugins/cpu/src/device/interpreting_device.hpp"
#include "plugins/cpu/src/host/machine.hpp"
#include "plugins/cpu/src/print/printer.hpp"

namespace giz::cpu {
namespace {

constexpr int max_threads = 4096;

std::string_view setting(const plugin::Settings& settings, const char* key) {
  const char* const text = settings.get(key);
  return text == nullptr ? "" : text;
}

int thread_count(const plugin::Settings& settings) {
  const std::string_view text = setting(settings, "threads");
  if (text.empty()) return usable_processors();
  int threads = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), threads).ptr;
  if (end != text.data() + text.size() || threads < 1 || threads > max_threads)
    throw_usage("`cpu.threads` (GIZLANG_CPU_THREADS) is \"{}\", but must be a whole number from 1 to {}", text,
                max_threads);
  return threads;
}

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

}  // namespace

Status CpuPlugin::describe(const char* arch, ir::TargetInfo& target) noexcept {
  return as_status([&] { target = target_of(find_architecture(arch), usable_processors()); });
}

Status CpuPlugin::print(const ir::Program& program, const ir::TargetInfo& target, plugin::Sink& source) noexcept {
  return as_status([&] {
    const std::string text = print_program(program, find_architecture(target.arch));
    source.append(text.data(), text.size());
  });
}

Status CpuPlugin::count_devices(const plugin::Settings& /*settings*/, std::int32_t& count) noexcept {
  count = 1;
  return {};
}

std::optional<LlvmLibrary> CpuPlugin::load_llvm(const plugin::Settings& settings) {
  const std::string file(setting(settings, "library"));
  std::optional<LlvmLibrary> library;
  try {
    if (file != "off") library = file.empty() ? LlvmLibrary::find() : LlvmLibrary(file);
  } catch (const GpuError& error) {
    throw_unavailable("`cpu.library` (GIZLANG_CPU_LIBRARY) cannot be used: {}. Name a libLLVM, or \"off\"",
                      error.what());
  }

  if (library) {
    host_.log(plugin::LogLevel::debug, formatted("cpu: LLVM {} from {}", library->version(), library->path()).c_str());
  } else if (!has_warned_.exchange(true)) {
    const std::string_view cause =
        file == "off" ? "`cpu.library` is off"
                      : "no libLLVM 15 or later was found; install one, or name it in GIZLANG_CPU_LIBRARY";
    host_.log(plugin::LogLevel::warning,
              formatted("the cpu device interprets its kernels, which is slow: {}", cause).c_str());
  }
  return library;
}

Status CpuPlugin::open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                       plugin::Device*& device) noexcept {
  return as_status([&] {
    const Architecture& architecture = architecture_for(request);
    const int threads = thread_count(*request.settings);
    std::optional<LlvmLibrary> library = load_llvm(*request.settings);
    target = target_of(architecture, library ? threads : 1);

    // Devices of one name share their tunings.
    const std::string_view variant = !library ? "interpreted" : request.imitate != nullptr ? architecture.name : "";
    plugin::set_text(info.name, variant.empty() ? processor_name() : formatted("{}, {}", processor_name(), variant));
    info.device_class = plugin::DeviceClass::software;
    if (!library) {
      device = std::make_unique<InterpretingDevice>(host_).release();
      return;
    }
    auto compiling = std::make_unique<CompilingDevice>(std::move(*library), architecture, threads);
    plugin::set_text(info.compiler, compiling->compiler_identity());
    device = compiling.release();
  });
}

}  // namespace giz::cpu

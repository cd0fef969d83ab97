// The public functions that choose, open and describe devices.
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/lower/lower.hpp"
#include "codegen/src/support/browser.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/plugins/finder.hpp"

namespace giz {

using detail::Handles;

bool Selection::required() const { return !detail.empty() || (!kind.empty() && kind != "auto" && kind != "cpu"); }

void link_plugin(std::string_view name, const plugin::Entry& entry) { core::add_linked_plugin(name, entry); }

Selection parse_selection(std::string_view text, const Options& options) {
  return core::Finder(options).parse(text, "the device");
}

std::optional<Gpu> open(const Options& options) {
  const core::Finder finder(options);
  std::string reason;
  std::shared_ptr<core::Device> device = finder.open(finder.selection(), reason);
  return device ? std::optional(Handles::gpu(std::move(device))) : std::nullopt;
}

Gpu open_or_cpu(const Options& options) {
  const core::Finder finder(options);
  std::string reason;
  std::shared_ptr<core::Device> device = finder.open(finder.selection(), reason);
  // A page has no cpu device. The browser's own software adapter takes its place.
  const bool stands_in = in_browser && finder.selection().kind != "cpu";
  return Handles::gpu(device ? std::move(device) : finder.open_named({.kind = stands_in ? "webgpu" : "cpu"}));
}

Gpu library::cpu_beside(const Gpu& gpu) {
  const core::Settings& settings = Handles::device(gpu, "open").settings;
  return Handles::gpu(core::Device::open({&core::Catalog(settings).load("cpu")}, settings));
}

std::optional<std::string> unavailable_reason(const Options& options) {
  try {
    const core::Finder finder(options);
    std::string reason;
    return finder.open(finder.selection(), reason) ? std::nullopt : std::optional(reason);
  } catch (const GpuError& error) {
    return error.what();
  }
}

Target describe(std::string_view target, const Options& options) {
  const core::Described described = core::Finder(options).describe(target, "describe");
  return ir::to_target(described.target, described.plugin->name());
}

std::string emit(const Program& program, std::string_view target, const Options& options) {
  const ir::Module& module = ir::module_of(program);
  const core::Described described = core::Finder(options).describe(target, "emit");
  return described.plugin->print(ir::lower(module, described.target).module.view(), described.target);
}

}  // namespace giz

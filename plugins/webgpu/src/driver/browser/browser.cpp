// The browser. webgpu.js, beside this, answers the standard's calls on the page's navigator.gpu.
#include "plugins/common/src/failure.hpp"
#include "plugins/webgpu/src/driver/implementation.hpp"

namespace giz::webgpu {
namespace wgpu {

template <class Result, class... Parameters>
using Signature = Result(Parameters...);

extern "C" {
#define GIZ_IMPORT(name, symbol, ...) Signature<__VA_ARGS__> symbol;
GIZ_WGPU_CALLS(GIZ_IMPORT)
#undef GIZ_IMPORT
}

}  // namespace wgpu

namespace {

wgpu::Api imported_calls() {
  wgpu::Api api;
  // An import that is never called by name may get no signature.
#define GIZ_BIND(name, symbol, ...) api.name.function = [](auto... arguments) { return wgpu::symbol(arguments...); };
  GIZ_WGPU_CALLS(GIZ_BIND)
#undef GIZ_BIND
  return api;
}

class Browser final : public Implementation {
 public:
  Browser() : Implementation(imported_calls(), "this is the browser's WebGPU", {}) {}

  [[nodiscard]] std::vector<Adapter> find_adapters() const override {
    return request_adapters({}, "Use a current browser with WebGPU and hardware acceleration turned on.");
  }
};

}  // namespace

const Implementation& Implementation::load(const Options& options) {
  if (!options.library.empty())
    throw_failed(FailureKind::usage, "webgpu.library is set, but a page has only the browser's WebGPU. Unset it.");
  static const auto& browser = *new Browser;  // Devices may outlive the statics.
  return browser;
}

}  // namespace giz::webgpu

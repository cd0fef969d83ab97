// Compiled shaders, and the layouts that they share.
#pragma once

#include <map>
#include <vector>

#include "plugins/webgpu/src/device/context.hpp"

namespace giz::webgpu {

enum class Use : std::uint8_t {
  read,
  write,
  none,  ///< The parameter shares another's binding.
};

/// What a shader binds: its arguments, and one buffer for each use.
struct Signature {
  std::int64_t argument_bytes = 0;
  std::vector<Use> uses = {};
  auto operator<=>(const Signature&) const = default;
};

struct Layout {
  Signature signature;
  wgpu::Handle<wgpu::BindGroupLayout> of_group;
  wgpu::Handle<wgpu::PipelineLayout> of_pipeline;
};

struct Pipeline {
  /// It lives as long as the `Pipelines`.
  const Layout* layout = nullptr;
  wgpu::Handle<wgpu::ComputePipeline> handle = {};
};

/// Any thread may call it.
class Pipelines {
 public:
  explicit Pipelines(Context& context) : context_(context) {}

  /// The entry point is `main`. Throws `compile` with the compiler's words.
  [[nodiscard]] Pipeline build(std::string_view wgsl, Signature signature);
  [[nodiscard]] std::int64_t built() const { return built_; }

 private:
  const Layout& layout_for(const Signature& signature);

  Context& context_;
  std::mutex mutex_;
  std::map<Signature, Layout> layouts_;
  std::atomic<std::int64_t> built_ = 0;
};

}  // namespace giz::webgpu

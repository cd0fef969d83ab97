#include "plugins/webgpu/src/device/kernel.hpp"

#include <numeric>

#include "plugins/webgpu/src/wgsl/arguments.hpp"
#include "plugins/webgpu/src/wgsl/printer.hpp"

namespace giz::webgpu {
namespace {

const ir::Program& program_of(const plugin::KernelImage& image) {
  if (image.program == nullptr)
    throw_failed(FailureKind::unavailable,
                 "a raw kernel is launched with addresses, which WebGPU's buffers lack. Write it with a Builder.");
  return *image.program;
}

}  // namespace

Kernel::Kernel(Pipelines& pipelines, const ir::TargetInfo& target, const plugin::KernelImage& image)
    : pipelines_(pipelines),
      target_(target),
      program_(program_of(image)),
      uses_(program_.buffer_count()),
      sharing_(wgsl::no_sharing(program_)) {
  for (const ir::Memory& memory : program_.memories)
    if (memory.is_buffer()) uses_[memory.parameter] = memory.space == ir::Space::output ? Use::write : Use::read;
  variants_.emplace(sharing_, build(image.image.view(), sharing_));
}

Pipeline Kernel::build(std::string_view source, const wgsl::Sharing& sharing) {
  Signature signature = {wgsl::argument_bytes(program_), uses_};
  for (std::size_t parameter = 0; parameter < sharing.size(); ++parameter) {
    if (sharing[parameter] == parameter) continue;
    signature.uses[parameter] = Use::none;
    signature.uses[sharing[parameter]] = Use::write;
  }
  return pipelines_.build(source, std::move(signature));
}

const Pipeline& Kernel::pipeline_for(Buffers buffers) {
  // Inputs alone may coincide freely.
  std::iota(sharing_.begin(), sharing_.end(), 0);
  for (std::size_t output = 0; output < buffers.size(); ++output) {
    if (!writes(output)) continue;
    ir::Id first = ir::no_id;
    for (ir::Id other = 0; other < buffers.size(); ++other)
      if (buffers[other] == buffers[output]) sharing_[other] = first = std::min(first, other);
  }
  if (const auto known = variants_.find(sharing_); known != variants_.end()) return known->second;
  return variants_.emplace(sharing_, build(wgsl::print(program_, target_, sharing_), sharing_)).first->second;
}

}  // namespace giz::webgpu

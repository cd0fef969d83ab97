#include "plugins/metal/src/device/kernel.hpp"

#include <algorithm>
#include <bit>

#include "codegen/src/ir/inspect.hpp"
#include "plugins/metal/src/device/pipeline.hpp"
#include "plugins/metal/src/kernel_abi.hpp"

namespace giz::metal {

MetalKernel::MetalKernel(const Runtime& objc, mtl::Device* device, const ir::Program& program, const char* source)
    : pipeline_(compile_pipeline(objc, device, source, ir::entry_name(program).c_str(), program.threads)),
      shared_bytes_(program.shared_bytes),
      words_(1 + program.scalars.size()) {}

void MetalKernel::launch(const plugin::Launch& launch, Queue& queue) {
  std::ranges::copy(launch.scalars, words_.begin() + 1);
  // Metal counts the threads along one axis of a grid in 32 bits.
  const std::int64_t most_blocks = std::int64_t{UINT32_MAX} / launch.threads;
  for (std::int64_t first = 0; first < launch.blocks; first += most_blocks) {
    const Grid grid = {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(launch.blocks)};
    words_[0] = std::bit_cast<std::uint64_t>(grid);
    queue.add({.pipeline = pipeline_.get(),
               .blocks = std::min(launch.blocks - first, most_blocks),
               .threads = launch.threads,
               .shared_bytes = shared_bytes_,
               .buffers = launch.buffers,
               .words = words_});
  }
}

}  // namespace giz::metal

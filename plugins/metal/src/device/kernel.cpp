#include "plugins/metal/src/device/kernel.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "codegen/src/ir/inspect.hpp"
#include "plugins/metal/src/device/pipeline.hpp"
#include "plugins/metal/src/msl/printer.hpp"

namespace giz::metal {

MetalKernel::MetalKernel(const Runtime& objc, mtl::Device* device, const ir::Program& program, const char* source,
                         std::atomic<std::int64_t>& pipeline_count)
    : objc_(objc),
      device_(device),
      program_(program),
      pipeline_count_(pipeline_count),
      carriers_(own_carriers(program)),
      by_start_(carriers_),
      words_(1 + program.scalars.size()) {
  compile(source);
}

mtl::Pipeline* MetalKernel::compile(const char* source) {
  Ref<mtl::Pipeline> pipeline =
      compile_pipeline(objc_, device_, source, ir::entry_name(program_).c_str(), program_.threads);
  ++pipeline_count_;
  return pipelines_.emplace(carriers_, std::move(pipeline)).first->second.get();
}

void MetalKernel::find_carriers(ir::Table<plugin::Region> buffers) {
  std::ranges::sort(by_start_, {}, [&](std::uint32_t parameter) {
    const plugin::Region& region = buffers[parameter];
    return std::tuple(reinterpret_cast<std::uintptr_t>(region.buffer), region.offset, parameter);
  });
  const plugin::Buffer* allocation = nullptr;
  std::uint32_t carrier = 0;
  std::int64_t end = 0;
  for (const std::uint32_t parameter : by_start_) {
    const plugin::Region& region = buffers[parameter];
    carriers_[parameter] = parameter;
    if (region.bytes == 0) continue;
    if (region.buffer != allocation || region.offset >= end) {
      allocation = region.buffer;
      carrier = parameter;
      end = 0;
    }
    carriers_[parameter] = carrier;
    end = std::max(end, region.offset + region.bytes);
  }
}

void MetalKernel::launch(const plugin::Launch& launch, Queue& queue) {
  find_carriers(launch.buffers);
  const auto known = pipelines_.find(carriers_);
  mtl::Pipeline* const pipeline =
      known != pipelines_.end() ? known->second.get() : compile(print_msl(program_, carriers_).c_str());
  std::ranges::copy(launch.scalars, words_.begin() + 1);
  // Metal counts the threads along one axis of a grid in 32 bits.
  const std::int64_t most_blocks = std::int64_t{UINT32_MAX} / launch.threads;
  for (std::int64_t first = 0; first < launch.grid.blocks(); first += most_blocks) {
    const Grid grid = {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(launch.grid.blocks())};
    words_[0] = std::bit_cast<std::uint64_t>(grid);
    queue.add({.pipeline = pipeline,
               .blocks = std::min(launch.grid.blocks() - first, most_blocks),
               .threads = launch.threads,
               .shared_bytes = program_.shared_bytes,
               .buffers = launch.buffers,
               .carriers = carriers_,
               .words = words_});
  }
}

}  // namespace giz::metal

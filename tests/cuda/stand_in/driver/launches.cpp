// The stand-in's launches, and the tensor maps that they take.
#include <algorithm>

#include "tests/cuda/stand_in/state.hpp"

namespace giz::stand_in {
namespace {

void require_shape(const Function& function, const cu::LaunchConfig& config) {
  const auto& [grid, block] = std::pair(config.grid, config.block);
  require(grid.x >= 1 && grid.x <= INT32_MAX && std::min(grid.y, grid.z) >= 1 && std::max(grid.y, grid.z) <= 65535,
          "the grid is empty or too large");
  require(block.x >= 1 && block.x <= 1024 && block.y == 1 && block.z == 1, "the block is empty, too large or not flat");
  require(block.x <= function.max_threads, "the kernel cannot have so many threads", Result::launch_out_of_resources);
  require(function.required_threads == 0 || block.x == function.required_threads, "the block is not the .reqntid");
  require(config.shared_bytes <= function.max_dynamic_shared, "the shared memory is above the function's attribute");
  if (function.cluster == 0) return;
  require(grid.x % function.cluster == 0, "the grid is not made of whole clusters", Result::invalid_cluster_size);
  require(function.cluster <= (function.takes_large_clusters ? 16U : 8U), "the cluster is too large",
          Result::invalid_cluster_size);
}

/// An argument that points into an allocation, or a tensor map that does, must find it alive and on the right card.
void require_live_memory(const RanKernel& kernel) {
  for (const std::string& argument : kernel.arguments) {
    if (argument.size() != sizeof(cu::Address) && argument.size() != sizeof(cu::TensorMap)) continue;
    cu::Address address = 0;
    std::memcpy(&address, argument.data(), sizeof address);
    if (allocation_at(address).first != nullptr) device_bytes(kernel.card, address, 1);
  }
}

Result run_by_test(const RanKernel& kernel) {
  std::vector<std::span<std::byte>> buffers;
  for (std::size_t at = 0; at < kernel.arguments.size(); ++at) {
    const auto address = kernel.argument<cu::Address>(at);
    const auto [allocation, offset] = allocation_at(address);
    if (allocation == nullptr) break;
    buffers.emplace_back(device_bytes(kernel.card, address, 1), allocation->bytes - offset);
  }
  return state().machine.run_kernel(kernel, buffers);
}

void launch(cu::Function function, const cu::LaunchConfig& config, void** arguments, void** extra) {
  KernelRun run = prepare_kernel(function, config, arguments, extra);
  for (unsigned at = 0; at < config.attribute_count; ++at) {
    const cu::LaunchAttribute& attribute = config.attributes[at];
    if (attribute.id == cu::LaunchAttributeId::cluster_dimension) {
      set_cluster(run, attribute.value);
    } else {
      require(attribute.id == cu::LaunchAttributeId::programmatic_serialization, "there is no such attribute");
      if (attribute.value.words[0] != 0) start_early(run);
    }
  }
  enqueue(config.stream, to_work(std::move(run)));
}

std::uint32_t bytes_of(cu::TensorElement element) {
  switch (element) {
    case cu::TensorElement::u8: return 1;
    case cu::TensorElement::u16: return 2;
    case cu::TensorElement::u32: return 4;
    case cu::TensorElement::u64: return 8;
  }
  return 0;
}

}  // namespace

KernelRun prepare_kernel(cu::Function handle, const cu::LaunchConfig& config, void** arguments, void** extra) {
  const Function& function = find(state().functions, handle);
  require_shape(function, config);
  require(extra == nullptr && (arguments != nullptr || function.parameter_sizes.empty()), "the arguments are missing");
  RanKernel facts = {.name = function.name,
                     .card = function.card,
                     .blocks = config.grid.x,
                     .threads = config.block.x,
                     .shared_bytes = config.shared_bytes};
  facts.blocks_y = config.grid.y;
  facts.blocks_z = config.grid.z;
  for (const std::size_t bytes : function.parameter_sizes)
    facts.arguments.emplace_back(static_cast<const char*>(arguments[facts.arguments.size()]), bytes);
  return {handle, facts};
}

void set_cluster(KernelRun& run, const cu::LaunchAttributeValue& value) {
  const auto [x, y, z] = value.words;
  require(card().capability >= 90, "the card has no clusters", Result::not_supported);
  require(x == find(state().functions, run.function).cluster && y == 1 && z == 1,
          "the cluster is not the .reqnctapercluster", Result::invalid_cluster_size);
  run.facts.cluster = x;
}

void start_early(KernelRun& run) {
  require(find(state().functions, run.function).awaits_grid, "a kernel that does not wait would race the one before");
  run.facts.started_early = true;
}

Work to_work(KernelRun run) {
  return [run = std::move(run)] {
    find_anywhere(state().functions, run.function);
    require_live_memory(run.facts);
    const Result fault =
        state().machine.run_kernel ? run_by_test(run.facts) : std::exchange(state().next_fault, Result::success);
    if (fault != Result::success) give(state().contexts[run.facts.card].sticky = fault);
    state().ran.push_back(run.facts);
  };
}

extern "C" {

Result cuLaunchKernel(cu::Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, cu::Stream stream, void** arguments,
                      void** extra) {
  return serve(__func__, [&] {
    launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream}, arguments, extra);
  });
}

Result cuLaunchKernelEx(const cu::LaunchConfig* config, cu::Function function, void** arguments, void** extra) {
  return serve(__func__, [&] { launch(function, *config, arguments, extra); });
}

Result cuTensorMapEncodeTiled(cu::TensorMap* map, cu::TensorElement element, std::uint32_t rank, void* memory,
                              const std::uint64_t* sizes, const std::uint64_t* pitches, const std::uint32_t* box,
                              const std::uint32_t* steps, cu::TensorInterleave interleave, cu::TensorSwizzle swizzle,
                              cu::TensorPromotion promotion, cu::TensorFill fill) {
  return serve(__func__, [&] {
    const auto address = reinterpret_cast<cu::Address>(memory);
    require(card().capability >= 90, "the card has no tensor maps", Result::not_supported);
    require(reinterpret_cast<std::uintptr_t>(map) % 64 == 0, "the map is not aligned to 64 bytes");
    require(address != 0 && address % 16 == 0, "the address is null or not aligned to 16 bytes");
    require(rank >= 1 && rank <= 5 && bytes_of(element) != 0, "the rank or the element type is wrong");
    require(pitches != nullptr && interleave == cu::TensorInterleave::none, "no pitches, or an interleave");

    TensorMapFields fields = {
        address, TensorMapFields::large_tensor_flag, {}, {}, {}, rank, element, swizzle, promotion, fill};
    for (std::uint32_t axis = 0; axis < rank; ++axis) {
      require(sizes[axis] >= 1 && sizes[axis] <= std::uint64_t{1} << 32, "a size is out of range");
      require(box[axis] >= 1 && box[axis] <= 256, "a side of the box is out of range");
      require(steps[axis] == 1, "the box would skip elements");
      if (axis + 1 < rank)
        require(pitches[axis] % 16 == 0 && pitches[axis] < std::uint64_t{1} << 40, "a pitch is unaligned or too large");
    }
    const std::uint32_t row_bytes = box[0] * bytes_of(element);
    require(row_bytes % 16 == 0, "the box's row is no multiple of 16 bytes");
    require(swizzle == cu::TensorSwizzle::none || row_bytes <= 16U << static_cast<int>(swizzle),
            "the box's row is wider than the swizzle");

    std::copy_n(sizes, rank, fields.sizes);
    std::copy_n(pitches, rank - 1, fields.pitches);
    std::copy_n(box, rank, fields.box);
    std::memcpy(map->words, &fields, sizeof fields);
  });
}

}  // extern "C"
}  // namespace giz::stand_in

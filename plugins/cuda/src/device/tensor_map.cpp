#include "plugins/cuda/src/device/tensor_map.hpp"

#include <algorithm>

#include "codegen/src/ir/inspect.hpp"
#include "plugins/cuda/src/device/memory.hpp"

namespace giz::cuda {
namespace {

constexpr std::int64_t alignment = 16;
constexpr std::int64_t largest_size = std::int64_t{1} << 32;
constexpr std::int64_t pitch_bound = std::int64_t{1} << 40;
constexpr std::int64_t largest_box = 256;

void require(bool holds, const char* what, std::int64_t value, const char* rule) {
  if (!holds) throw_failed(FailureKind::usage, "tensor map: {} is {}, but must be {}.", what, value, rule);
}

void check_rules(const TensorLayout& layout) {
  const auto misalignment = static_cast<std::int64_t>(layout.address % alignment);
  require(misalignment == 0, "the address modulo 16", misalignment, "0");
  for (int axis = 0; axis < layout.rank; ++axis) {
    const std::int64_t size = layout.sizes[axis], box = layout.box[axis], pitch = layout.pitches[axis];
    require(size >= 1 && size <= largest_size, "a size", size, "from 1 to 2^32");
    require(box >= 1 && box <= largest_box, "a side of the box", box, "from 1 to 256");
    if (axis > 0)
      require(pitch >= 0 && pitch < pitch_bound && pitch % alignment == 0, "a pitch in bytes", pitch,
              "a multiple of 16 below 2^40");
  }
  const std::int64_t box_row = layout.box[0] * layout.element_bytes, swizzle = layout.swizzle;
  require(box_row % alignment == 0, "the box's row in bytes", box_row, "a multiple of 16");
  require(swizzle == 0 || swizzle == 32 || swizzle == 64 || swizzle == 128, "the swizzle", swizzle, "0, 32, 64 or 128");
  require(swizzle == 0 || box_row <= swizzle, "the box's row in bytes", box_row, "no more than the swizzle");
}

/// Fetching 256 bytes also brings the next box of a row into L2. Where rows start inside a cache line, too much of that
/// is fetched twice.
cu::TensorPromotion promotion_for(const TensorLayout& layout) {
  constexpr std::int64_t cache_line = 128;
  const bool straddles = layout.rank > 1 && layout.pitches[1] % cache_line != 0;
  return straddles ? cu::TensorPromotion::bytes128 : cu::TensorPromotion::bytes256;
}

/// Boxes are only moved, so an element is just its bits.
cu::TensorElement element_of(std::int64_t bytes) {
  switch (bytes) {
    case 1: return cu::TensorElement::u8;
    case 2: return cu::TensorElement::u16;
    case 4: return cu::TensorElement::u32;
    default: return cu::TensorElement::u64;
  }
}

cu::TensorSwizzle swizzle_of(std::int64_t bytes) {
  switch (bytes) {
    case 32: return cu::TensorSwizzle::bytes32;
    case 64: return cu::TensorSwizzle::bytes64;
    case 128: return cu::TensorSwizzle::bytes128;
    default: return cu::TensorSwizzle::none;
  }
}

/// Drivers up to 13.1 set a bit that NVIDIA's own CUTLASS clears again for every tensor under 128 KiB.
void mend_small_tensor(cu::TensorMap& map, const TensorLayout& layout, int driver_version) {
  constexpr int last_affected_driver = 13010;
  constexpr std::int64_t small_bytes = 128 << 10;
  if (driver_version > last_affected_driver) return;
  std::int64_t span = layout.element_bytes;
  for (int axis = 0; axis < layout.rank; ++axis)  // Each factor is capped, so that the product cannot overflow.
    span += std::min(layout.sizes[axis] - 1, small_bytes) * std::min(layout.pitches[axis], small_bytes);
  if (span < small_bytes) map.words[1] &= ~(std::uint64_t{1} << 21);
}

}  // namespace

TensorLayout layout_of(const ir::Program& program, const ir::TiledView& view, cu::Address address,
                       ir::Table<std::uint64_t> scalars) {
  TensorLayout layout = {.address = address,
                         .rank = view.rank,
                         .element_bytes = size_of(program.memories[view.memory].dtype),
                         .swizzle = view.swizzle};
  for (int axis = 0; axis < view.rank; ++axis) {
    const int ours = view.rank - 1 - axis;
    const std::int64_t stride = axis == 0 ? 1 : ir::resolve(program, view.strides[ours], scalars);
    layout.sizes[axis] = ir::resolve(program, view.sizes[ours], scalars);
    layout.box[axis] = view.box[ours];
    layout.pitches[axis] = std::clamp(stride, -pitch_bound, pitch_bound) * layout.element_bytes;
  }
  return layout;
}

TensorLayout layout_of(const plugin::TensorMapRequest& request) {
  return {.address = address_of(request.region),
          .rank = 2,
          .swizzle = request.swizzle,
          .sizes = {request.row_bytes, request.rows},
          .box = {request.box_bytes, request.box_rows},
          .pitches = {1, request.pitch}};
}

bool has_tensor_maps(const DeviceContext& context) {
  return context.chip().is_hopper_or_later() && context.driver().tensor_map_encode;
}

cu::TensorMap encode_tensor_map(DeviceContext& context, const TensorLayout& layout) {
  check_rules(layout);
  TensorLayout::PerAxis<std::uint64_t> sizes = {}, pitches = {};
  TensorLayout::PerAxis<std::uint32_t> box = {}, steps = {};
  for (int axis = 0; axis < layout.rank; ++axis) {
    sizes[axis] = static_cast<std::uint64_t>(layout.sizes[axis]);
    pitches[axis] = static_cast<std::uint64_t>(layout.pitches[axis]);
    box[axis] = static_cast<std::uint32_t>(layout.box[axis]);
    steps[axis] = 1;
  }

  cu::TensorMap map;
  // The driver takes no pitch for the innermost axis.
  context.check(context.driver().tensor_map_encode, &map, element_of(layout.element_bytes),
                static_cast<std::uint32_t>(layout.rank), as_pointer(layout.address), sizes.data(), pitches.data() + 1,
                box.data(), steps.data(), cu::TensorInterleave::none, swizzle_of(layout.swizzle), promotion_for(layout),
                cu::TensorFill::zeros);
  mend_small_tensor(map, layout, context.driver().version);
  return map;
}

}  // namespace giz::cuda

#include "plugins/cuda/src/device/arguments.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "plugins/common/src/parameters.hpp"
#include "plugins/cuda/src/device/memory.hpp"

namespace giz::cuda {

static_assert(std::endian::native == std::endian::little, "a narrow value is read from the start of its slot");

ArgumentBlock::ArgumentBlock(std::vector<std::uint32_t> sizes) : sizes_(std::move(sizes)), slots_(sizes_.size()) {
  all_fit_slots_ = std::ranges::all_of(sizes_, [](std::uint32_t size) { return size <= sizeof(std::uint64_t); });
  for (std::uint64_t& slot : slots_) pointers_.push_back(&slot);
}

ArgumentBlock::ArgumentBlock(const ir::Program& program) : ArgumentBlock(parameter_sizes_of(program)) {
  program_ = &program;
  views_.resize(program.views.size());
  for (EncodedView& view : views_) pointers_.push_back(&view.map);
}

void** ArgumentBlock::fill(DeviceContext& context, const plugin::Launch& launch) {
  if (launch.raw_arguments == nullptr) {
    take_typed(launch);
  } else if (views_.empty()) {
    return const_cast<void**>(launch.raw_arguments);  // The driver only reads them.
  } else {
    take_raw(launch);
  }
  if (!views_.empty()) encode_views(context);
  return pointers_.data();
}

void ArgumentBlock::take_typed(const plugin::Launch& launch) {
  if (launch.buffers.size() + launch.scalars.size() != slots_.size()) [[unlikely]]
    throw_failed(FailureKind::usage, "run: the kernel has {} parameters, but got {} buffers and {} scalars.",
                 slots_.size(), launch.buffers.size(), launch.scalars.size());
  if (!all_fit_slots_) [[unlikely]]
    throw_failed(FailureKind::usage, "run: the kernel has a parameter of over 8 bytes. Start it with launch().");
  std::ranges::copy(launch.scalars, std::ranges::transform(launch.buffers, slots_.begin(), address_of).out);
}

void ArgumentBlock::take_raw(const plugin::Launch& launch) {
  for (std::size_t at = 0; at < slots_.size(); ++at) {
    slots_[at] = 0;
    std::memcpy(&slots_[at], launch.raw_arguments[at], sizes_[at]);
  }
}

void ArgumentBlock::encode_views(DeviceContext& context) {
  const std::uint32_t scalar_count = program_->scalars.size();
  const ir::Table<std::uint64_t> scalars = {slots_.data() + slots_.size() - scalar_count, scalar_count};
  for (std::size_t at = 0; at < views_.size(); ++at) {
    const ir::TiledView& view = program_->views[at];
    const TensorLayout layout = layout_of(*program_, view, slots_[program_->memories[view.memory].parameter], scalars);
    if (layout != views_[at].layout) views_[at] = {encode_tensor_map(context, layout), layout};
  }
}

}  // namespace giz::cuda

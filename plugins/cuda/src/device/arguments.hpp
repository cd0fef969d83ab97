// A kernel's arguments, in the form that the driver takes.
#pragma once

#include <giz/plugin/device.hpp>

#include <cstdint>
#include <vector>

#include "plugins/cuda/src/device/tensor_map.hpp"

namespace giz::cuda {

/// Room for the arguments of one launch, made when the kernel loads so that a launch allocates nothing. One is enough,
/// since the core queues one launch at a time and the driver copies the values before it returns.
class ArgumentBlock {
 public:
  explicit ArgumentBlock(const ir::Program& program);
  /// For a raw kernel.
  explicit ArgumentBlock(std::vector<std::uint32_t> sizes);
  ArgumentBlock(ArgumentBlock&&) = default;

  /// The address of each parameter's value, good until the next call.
  [[nodiscard]] void** fill(DeviceContext& context, const plugin::Launch& launch);

  /// Of the parameters that a caller passes, which leaves out a program's tensor maps.
  [[nodiscard]] ir::Table<std::uint32_t> sizes() const {
    return {sizes_.data(), static_cast<std::uint32_t>(sizes_.size())};
  }

 private:
  struct EncodedView {
    cu::TensorMap map;
    TensorLayout layout;
  };

  void take_typed(const plugin::Launch& launch);
  void take_raw(const plugin::Launch& launch);
  void encode_views(DeviceContext& context);

  const ir::Program* program_ = nullptr;
  std::vector<std::uint32_t> sizes_;
  /// Each value lies in the low bytes of its slot.
  std::vector<std::uint64_t> slots_;
  bool all_fit_slots_ = true;
  std::vector<EncodedView> views_;
  std::vector<void*> pointers_;
};

}  // namespace giz::cuda

// A kernel's arguments, in the form that the runtime takes.
#pragma once

#include <giz/plugin/device.hpp>

#include <array>
#include <cstddef>
#include <vector>

#include "plugins/hip/src/compiler/code_object.hpp"

namespace giz::hip {

/// Room for the arguments of one launch, made when the kernel loads so that a launch allocates nothing. One is enough,
/// since the core queues one launch at a time and the runtime copies the bytes before it returns.
class ArgumentBlock {
 public:
  explicit ArgumentBlock(const ir::Program& program);
  /// For a raw kernel.
  explicit ArgumentBlock(ParameterLayout layout);

  /// The `extra` of a launch, good until the next call.
  [[nodiscard]] void** fill(const plugin::Launch& launch);

  /// Of the parameters that a caller passes, which leaves out a program's count of workgroups.
  [[nodiscard]] ir::Table<std::uint32_t> sizes() const { return {layout_.sizes.data(), passed_}; }

 private:
  void take_typed(const plugin::Launch& launch);
  void put(std::uint32_t parameter, std::uint64_t slot);

  ParameterLayout layout_;
  std::uint32_t passed_;
  std::vector<std::byte> bytes_;
  std::size_t size_ = 0;
  std::array<void*, 5> extra_ = {};
};

}  // namespace giz::hip

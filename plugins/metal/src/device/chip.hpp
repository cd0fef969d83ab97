// Finding the machine's GPUs, and asking one what it is.
#pragma once

#include <giz/ir/target_info.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "plugins/metal/src/objc/runtime.hpp"

namespace giz::metal {

/// The default one first. Throws `unavailable` if there is none.
[[nodiscard]] std::vector<Ref<mtl::Device>> find_devices(const Runtime& objc);

struct Chip {
  /// Throws `unavailable` for a GPU or a system that cannot run our kernels.
  [[nodiscard]] static Chip query(const Runtime& objc, mtl::Device* device);

  /// Its limits, with the code of a family that is no newer than its own.
  [[nodiscard]] ir::TargetInfo target_as(int code_family) const;

  std::string name;
  /// The newest that both it and the plugin know.
  int family = 0;
  std::int64_t shared_bytes = 0, max_buffer_bytes = 0;
};

}  // namespace giz::metal

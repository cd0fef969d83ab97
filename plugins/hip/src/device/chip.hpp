// What the runtime says of one GPU, and the target that we print for on it.
#pragma once

#include <giz/ir/target_info.hpp>

#include <cstdint>
#include <string>

#include "plugins/hip/src/architectures.hpp"
#include "plugins/hip/src/driver/driver.hpp"

namespace giz::hip {

struct Chip {
  /// Throws `unavailable` for an architecture that we have no code for.
  [[nodiscard]] static Chip query(const Driver& driver, int index);

  /// Its architecture's target, within the limits of this card and of the runtime's release.
  [[nodiscard]] ir::TargetInfo target_info(const Driver& driver) const;
  /// Memory that the core should leave alone.
  [[nodiscard]] std::int64_t reserve_bytes() const;
  /// Mends the runtime's figures where it has been known to get them wrong.
  void correct_memory(std::int64_t& free, std::int64_t& total) const;

  int index = 0;
  std::string name;
  /// The architecture and its features, as in "gfx942:sramecc+:xnack-".
  std::string target;
  Architecture architecture;
  int compute_units = 0, max_threads = 0;
  std::int64_t shared_bytes = 0, memory_bytes = 0;
  /// An APU, whose memory is also the host's.
  bool integrated = false;
};

}  // namespace giz::hip

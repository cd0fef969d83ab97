// AMD's architectures, and what each can do.
#pragma once

#include <giz/ir/target_info.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace giz::hip {

/// The generations of matrix instructions: MFMA, and then WMMA.
enum class MatrixCore : std::uint8_t { none, cdna1, cdna2, cdna3, cdna4, rdna3, rdna4 };

struct Architecture {
  /// Any chip of gfx9 to gfx12, such as "gfx90a" or "gfx1030". Nothing for another name.
  [[nodiscard]] static std::optional<Architecture> find(std::string_view name);

  /// With the compiler of that major release of ROCm.
  [[nodiscard]] ir::TargetInfo target(int rocm_release = 6) const;
  /// Whether every GPU of it is part of a processor, and shares the host's memory.
  [[nodiscard]] bool is_apu() const;
  [[nodiscard]] bool has_mfma() const { return matrix_core >= MatrixCore::cdna1 && matrix_core <= MatrixCore::cdna4; }

  std::string name;
  /// 9 for gfx942, and 11 for gfx1100.
  int generation = 0;
  int wave_size = 0;
  MatrixCore matrix_core = MatrixCore::none;
  /// Of a typical card, as HIP counts them.
  int compute_units = 0;
};

}  // namespace giz::hip

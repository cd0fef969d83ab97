#include "plugins/hip/src/architectures.hpp"

#include <giz/plugin/status.hpp>

#include <algorithm>

#include "plugins/hip/src/matrix_instructions.hpp"

namespace giz::hip {
namespace {

struct MatrixChip {
  std::string_view name;
  MatrixCore core;
  int compute_units;
};

// Chips are named one by one, since a later one of the same generation, such as gfx1250, may have other instructions.
constexpr MatrixChip matrix_chips[] = {
    {"gfx908", MatrixCore::cdna1, 120}, {"gfx90a", MatrixCore::cdna2, 104}, {"gfx940", MatrixCore::cdna3, 228},
    {"gfx941", MatrixCore::cdna3, 304}, {"gfx942", MatrixCore::cdna3, 304}, {"gfx950", MatrixCore::cdna4, 256},
    {"gfx1100", MatrixCore::rdna3, 48}, {"gfx1101", MatrixCore::rdna3, 30}, {"gfx1102", MatrixCore::rdna3, 16},
    {"gfx1103", MatrixCore::rdna3, 6},  {"gfx1150", MatrixCore::rdna3, 8},  {"gfx1151", MatrixCore::rdna3, 20},
    {"gfx1152", MatrixCore::rdna3, 4},  {"gfx1153", MatrixCore::rdna3, 2},  {"gfx1200", MatrixCore::rdna4, 16},
    {"gfx1201", MatrixCore::rdna4, 32},
};

constexpr int usual_compute_units = 40;

constexpr std::string_view apus[] = {"gfx902",  "gfx909",  "gfx90c",  "gfx1013", "gfx1033", "gfx1035",
                                     "gfx1036", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"};

bool is_hex_digit(char letter) { return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'f'); }

}  // namespace

std::optional<Architecture> Architecture::find(std::string_view name) {
  // The generation is followed by two hexadecimal digits.
  if (name.size() < 2 || !std::ranges::all_of(name.substr(name.size() - 2), is_hex_digit)) return std::nullopt;
  constexpr std::string_view generations[] = {"gfx9", "gfx10", "gfx11", "gfx12"};
  const auto* const known = std::ranges::find(generations, name.substr(0, name.size() - 2));
  if (known == std::end(generations)) return std::nullopt;
  const int generation = 9 + static_cast<int>(known - generations);

  Architecture found = {.name = std::string(name),
                        .generation = generation,
                        .wave_size = generation == 9 ? 64 : 32,
                        .compute_units = usual_compute_units};
  if (const auto* chip = std::ranges::find(matrix_chips, name, &MatrixChip::name); chip != std::end(matrix_chips)) {
    found.matrix_core = chip->core;
    found.compute_units = chip->compute_units;
  }
  return found;
}

bool Architecture::is_apu() const { return std::ranges::find(apus, name) != std::end(apus); }

ir::TargetInfo Architecture::target(int rocm_release) const {
  using ir::Op;
  ir::TargetInfo info;
  plugin::set_text(info.arch, name);
  info.ops = info.ops.with(ir::Tier::subgroup).with({Op::fast_reciprocal, Op::fast_rsqrt});
  if (rocm_release >= 6) info.ops = info.ops.with({Op::fast_exp2, Op::fast_log2});  // Their intrinsics came in LLVM 17.
  if (rocm_release >= 6) info.dtypes = info.dtypes.with({DType::f64});  // So did a correctly rounded square root.
  info.subgroup_size = wave_size;
  info.max_buffers = 256;  // Half of the 4 KiB that a kernel's parameters may take.
  info.shared_bytes = 64 << 10;
  info.compute_units = compute_units;
  info.has_addresses = info.has_ordered_atomics = info.has_forward_progress = true;
  if (matrix_core == MatrixCore::none) return info;

  info.ops = info.ops.with(ir::Tier::matrix);
  for (const MatrixUnit& unit : matrix_units_of(*this, rocm_release))
    info.matrix_units[info.matrix_unit_count++] = unit;
  return info;
}

}  // namespace giz::hip

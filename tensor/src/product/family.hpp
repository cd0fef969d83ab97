// The families of product kernels, and what each offers the rule and the tuner.
#pragma once

#include <string_view>
#include <vector>

#include "tensor/src/product/decomposition.hpp"
#include "tensor/src/product/trimmed_tiles.hpp"

namespace giz::tensor::product {

/// All of them give the same bits.
struct Candidates {
  /// At least one, the likeliest first. Any two differ in their rows, columns or stages.
  std::vector<Tiling> tilings;
  /// How many are worth timing: each costs the user a compilation. Tests reach the others with Gpu::force.
  std::size_t promising;
  /// Each of the reference order's chunks gets workgroups of its own, which changes no bit.
  bool splits_k = false;
};

/// How a family reads an operand. For a matrix unit, one that is unaligned may be copied first, if that is faster.
enum class Loading : std::uint8_t {
  in_place,  ///< Whole vectors, or else single elements.
  threads,   ///< The widest runs that the lines' starts and ends allow. A copy's lines end in zeros.
  tma,       ///< TMA wherever the lines start at multiples of 16 bytes, and else as `threads`.
};

/// What one workgroup costs a compute unit, in nanoseconds as fitted to an H100. Only the ratios matter.
struct TileCost {
  /// Its arithmetic for each element of K, and the least time for one, however idle the compute unit is.
  double per_k = 0, latency_per_k = 0;
  /// Filling the pipeline and storing the sums, where nothing hides them.
  double per_tile = 0;
  /// What only the first tile pays.
  double once = 0;
  /// Workgroups that run at once.
  int resident = 1;
};

struct Family {
  /// Part of its kernels' and tunings' keys. Raise the revision when the candidates change.
  std::string_view name;
  int revision = 1;
  /// Whether it adds in the reference order.
  bool exact = false;
  Loading loading = Loading::in_place;
  /// Its workgroups loop over the tiles, so no more of them are started than run at once.
  bool persistent = false;
  /// How many tiles a workgroup takes at once.
  int tiles_in_workgroup = 1;

  /// It looks at no layout.
  bool (*suits)(const Target& target, const KernelSpec& spec) = nullptr;
  /// The kernel declares its parameters with KernelParameters, and has one workgroup for each tile unless it is
  /// persistent.
  Program (*build)(const Target& target, const KernelSpec& spec, const Tiling& tiling,
                   const std::string& name) = nullptr;

  /// Either it ranks its own candidates, for sizes that are rounded up,
  Candidates (*candidates)(const Target& target, const KernelSpec& spec, const Sizes& sizes) = nullptr;
  /// or it gives all tilings that it can build, and the cost model does.
  std::vector<Tiling> (*tilings)(const Target& target, const KernelSpec& spec) = nullptr;
  TileCost (*cost)(const Target& target, const KernelSpec& spec, const Tiling& tiling) = nullptr;

  /// It may cut its tiles down at each launch, for the exact sizes. Ranges of K count as batches.
  Trim (*trim)(const Target& target, const KernelSpec& spec, const Tiling& tiling, const Sizes& sizes) = nullptr;
};

/// The tile layer's mainloops for many rows. The last suits every target, and takes K = 0.
extern const Family warp_specialized_family, multistage_family, simt_family;
/// Its mainloops for processors: in the reference order, and for a few rows of 16-bit floats by dot products.
extern const Family simd_family, simd_gemv_family;
inline constexpr int most_simd_gemv_rows = 16;
/// The one for a processor's unit, which takes bf16, and two dense operands of i8.
extern const Family simd_mma_family;
/// Whether that unit is many times as fast as the vectors. Only such a one takes bytes.
[[nodiscard]] inline bool has_simd_tiles(const Target& target) {
  return tiles::simd_unit(target, DType::i8) != nullptr;
}
/// The one for an i8 left operand and a quantized weight, which no other takes.
extern const Family simd_bytes_family;
/// It gives the bits of `simt_family` for a K of one chunk, and stands among its schedules.
extern const Family small_batched_family;
/// The mainloops for a few rows. The second takes quantized weights alone. The last gives the bits of `simt_family`,
/// among whose schedules it stands.
extern const Family gemv_family, mma_gemv_family, ordered_gemv_family;

}  // namespace giz::tensor::product

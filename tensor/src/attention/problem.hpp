// One call of attention as its kernels see it, and the schedules that can run it.
#pragma once

#include <giz/kernel.hpp>

#include <limits>
#include <optional>
#include <string>

#include "tensor/src/array/data.hpp"

namespace giz::tensor::attention {

/// Kernels read a head in runs of this many elements.
inline constexpr int run_length = 8;
inline constexpr int widest_head = 256;
/// Heads, rows and keys are counted in i32, with room to spare. Addresses are i64.
inline constexpr std::int64_t longest_axis = std::int64_t{1} << 30;

/// The score of a key that a row does not see.
inline constexpr float hidden = -std::numeric_limits<float>::infinity();

/// Checked arguments. Every head of q, k, v and the output is whole, aligned runs.
///
/// The queries of all the heads that share one head of keys are that head's rows, query by query. So a block of keys is
/// read once for the whole group, and a single query still fills several rows.
struct Problem {
  const ArrayData &q, &k, &v;
  /// Dense, as [B, Lq, H, D].
  const ArrayData& output;
  /// These two may be null.
  const ArrayData *mask, *key_lengths;
  float scale;
  bool causal;

  [[nodiscard]] std::int64_t group() const { return q.size(1) / k.size(1); }
  [[nodiscard]] std::int64_t rows() const { return q.size(2) * group(); }
  /// Of all batches.
  [[nodiscard]] std::int64_t key_heads() const { return k.size(0) * k.size(1); }
  [[nodiscard]] std::int64_t keys() const { return k.size(2); }
  [[nodiscard]] int depth() const { return static_cast<int>(q.size(3)); }
};

enum class MaskKind : std::uint8_t { none, boolean, added };

/// What the code of every schedule depends on.
struct Form {
  DType dtype;
  MaskKind mask;
  bool has_lengths;
  /// The result ends in 16 bits, and may come from matrix units and the hardware's approximations.
  bool fast;
  auto operator<=>(const Form&) const = default;
};

/// A workgroup takes a tile of `rows` rows, and walks their keys `keys` at a time.
struct Tiling {
  int threads, rows, keys;
  /// The longest head that it takes.
  int width;
  /// Teams that each take a slice of every block, and join their sums at the end.
  int key_parts = 1;
  /// The blocks that workgroup memory holds, where they pass through it.
  int stages = 1;
  auto operator<=>(const Tiling&) const = default;
};

[[nodiscard]] std::string kernel_name(std::string_view schedule, const Form& form, const Tiling& tiling);

/// A way to run attention on a Frame.
struct Schedule {
  const char* name;
  /// Nothing if it does not suit. The answer decides the result's bits, so it ignores Target::compute_units.
  std::optional<Tiling> (*tiling)(const Target& target, const Form& form, const Problem& problem);
  void (*record)(Builder& k, const Target& target, const Form& form, const Tiling& tiling);
};

extern const Schedule matrix_schedule, wide_dots_schedule, wide_schedule, blocked_schedule, plain_schedule;

/// The schedule for a copy engine, whose workgroups stay for many tiles. It never splits the keys.
[[nodiscard]] std::optional<Tiling> streamed_tiling(const Target& target, const Form& form, const Problem& problem);
void run_streamed(const Problem& problem, const Form& form, const Tiling& tiling);

/// Queues the kernels that fill the output, which has elements.
void run(const Problem& problem);

/// Where the keys are split, each row leaves a record of f32 for each split: its unscaled sums, then the greatest score
/// and the total weight, padded to a whole run.
inline constexpr int record_tail = run_length;

/// Queues the kernel that makes each row of `output` from its `splits` records.
void merge_splits(const ArrayData& output, const Buffer& records, std::int64_t splits);

}  // namespace giz::tensor::attention

// How an operand lies, and copying it to a better layout.
#include <algorithm>
#include <numeric>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/product/problem.hpp"
#include "tensor/src/quantized/conversion.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::product {
namespace {

using tiles::widest_alignment;

int vector_length(DType dtype) { return static_cast<int>(widest_alignment / size_of(dtype)); }

/// Each thread gathers the same vector of a few lines, so that it has enough loads in flight.
struct RepackKernel {
  static constexpr int threads = 128, lines_for_thread = 4;
  DType dtype;
  /// The elements of one load.
  int run;
  /// Line i is that of the pick order[i].
  bool gathers;

  auto operator<=>(const RepackKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.product.repack.{}.x{}{}", name_of(dtype), run, gathers ? ".gathered" : "");
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), threads, target);
    const Memory to = k.output(dtype), from = k.input(dtype), order = gathers ? k.input(DType::i32) : Memory();
    const auto size = [&] { return k.scalar(DType::i64); };
    const Value items = size(), vectors_in_line = size(), length = size(), lines = size(), inner_batches = size();
    const Value step = size(), pitch = size(), inner_stride = size(), outer_stride = size();
    const Value picks_in_row = k.scalar(DType::i32);
    const Value item = k.global_index(DType::i64), bands = (lines + (lines_for_thread - 1)) / lines_for_thread;
    const Value band = item / vectors_in_line, batch = band / bands, outer_batch = batch / inner_batches;
    const Value outer_start = outer_batch * outer_stride;
    const Value batch_start = outer_start + (batch - outer_batch * inner_batches) * inner_stride;
    const Value first_line = (band - batch * bands) * lines_for_thread;
    const Value first = (item - band * vectors_in_line) * vector_length(dtype);
    k.await_grid();
    k.when(item < items, [&] {
      std::vector<Value> vectors;
      for (int down = 0; down < lines_for_thread; ++down) {
        const Value line = first_line + down, has_line = line < lines;
        const Value stored = order ? widened(quotient(order.load(line, has_line, 0), picks_in_row)) : line;
        const Value line_start = batch_start + stored * pitch;
        vectors.push_back(vector_of(vector_length(dtype) / run, [&](int piece) {
          const Value column = first + piece * run, exists = has_line & (column < length);
          return from.load_vector(line_start + column * step, run, exists, 0);
        }));
      }
      for (int down = 0; const Value& vector : vectors) {
        const Value line = first_line + down++, has_line = line < lines;
        to.store_vector((batch * lines + line) * vectors_in_line * vector_length(dtype) + first, vector, has_line);
      }
    });
    return k.finish();
  }
};

/// Gives the strides of axes of size 1, which mean nothing, values that every family takes.
void settle_strides(Matrices& matrices) {
  const auto whole = [&](std::int64_t length) {
    return round_up(std::max<std::int64_t>(length, 1), vector_length(matrices.dtype));
  };
  if (matrices.k <= 1) matrices.k_stride = matrices.row_stride == 1 && matrices.rows > 1 ? whole(matrices.rows) : 1;
  if (matrices.rows <= 1) matrices.row_stride = matrices.k_stride == 1 ? whole(matrices.k) : 1;
  std::int64_t below = matrices.count() * matrices.pitch();
  for (const int axis : {1, 0}) {
    if (matrices.batch_strides[axis] == 0) matrices.batch_sizes[axis] = 1;
    if (matrices.batch_sizes[axis] == 1) matrices.batch_strides[axis] = whole(below);
    below = matrices.batch_sizes[axis] * matrices.batch_strides[axis];
  }
}

bool has_major_axis(const Matrices& matrices) { return matrices.row_stride == 1 || matrices.k_stride == 1; }

/// That of the lines' starts, in bytes.
std::int64_t start_alignment(const Matrices& matrices) {
  std::int64_t alignment = std::gcd(library::alignment(matrices.buffer), widest_alignment);
  for (const std::int64_t stride : {matrices.pitch(), matrices.batch_strides[0], matrices.batch_strides[1]})
    alignment = std::gcd(alignment, stride * size_of(matrices.dtype));
  return alignment;
}

int alignment_of(const Matrices& matrices) {
  return static_cast<int>(std::gcd(start_alignment(matrices), matrices.length() * size_of(matrices.dtype)));
}

Matrices dequantized(const Matrices& weight) {
  Matrices copy = weight;
  copy.buffer = data_of(dequantize_rows("linear", *weight.packed, {}, weight.packed->shape, weight.dtype)).buffer;
  copy.packed = nullptr;
  copy.row_stride = weight.k;
  copy.batch_strides[1] *= weight.k;
  settle_strides(copy);
  return copy;
}

Layout layout_for(Loading loading, const Matrices& matrices) {
  const int alignment = alignment_of(matrices);
  if (loading == Loading::threads) return {matrices.major(), alignment};
  // Fewer kinds of kernels.
  if (loading == Loading::in_place) return {matrices.major(), alignment == widest_alignment ? alignment : 1};
  // TMA minds no line's end, but takes no lines that overlap.
  const bool suits_tma = start_alignment(matrices) == widest_alignment && matrices.pitch() >= matrices.length();
  return {matrices.major(), suits_tma ? widest_alignment : std::min(alignment, widest_alignment / 2)};
}

ArrayData as_array(const Gpu& gpu, const Matrices& matrices) {
  return {.gpu = gpu,
          .buffer = matrices.buffer,
          .dtype = matrices.dtype,
          .shape = {matrices.batch_sizes[0], matrices.batch_sizes[1], matrices.rows, matrices.k},
          .strides = {matrices.batch_strides[0], matrices.batch_strides[1], matrices.row_stride, matrices.k_stride},
          .buffer_alignment = tensor::alignment_of(matrices.buffer)};
}

Matrices aligned_copy(const Gpu& gpu, const Matrices& matrices, Major major, const Buffer& order = {},
                      std::int64_t picks_in_row = 1) {
  const DType dtype = matrices.dtype;
  const bool along_k = major == Major::k;
  const std::int64_t length = along_k ? matrices.k : matrices.rows, lines = along_k ? matrices.rows : matrices.k;
  const std::int64_t step = along_k ? matrices.k_stride : matrices.row_stride;
  // Long lines start at whole cache lines.
  constexpr std::int64_t long_line = 32, vectors_in_cache_line = 8;
  const std::int64_t vectors = ceil_div(length, vector_length(dtype));
  const std::int64_t vectors_in_line = vectors < long_line ? vectors : round_up(vectors, vectors_in_cache_line);
  const std::int64_t pitch = vectors_in_line * vector_length(dtype);
  const std::int64_t batches = matrices.batch_sizes[0] * matrices.batch_sizes[1];
  const std::int64_t items = batches * ceil_div(lines, RepackKernel::lines_for_thread) * vectors_in_line;
  const auto run =
      static_cast<int>(step == 1 && major == matrices.major() ? alignment_of(matrices) / size_of(dtype) : 1);

  Matrices copy = matrices;
  copy.buffer = library::result(gpu, batches * lines * vectors_in_line * widest_alignment);
  copy.row_stride = along_k ? pitch : 1;
  copy.k_stride = along_k ? 1 : pitch;
  copy.batch_strides[1] = lines * pitch;
  copy.batch_strides[0] = matrices.batch_sizes[1] * copy.batch_strides[1];
  // The kernel for arrays transposes in tiles, but fills no line up.
  if (major != matrices.major() && length % vector_length(dtype) == 0 && !order) {
    copy_elements(as_array(gpu, copy), as_array(gpu, matrices));
    return copy;
  }
  std::vector<Buffer> buffers = {copy.buffer, matrices.buffer};
  if (order) buffers.push_back(order);
  gpu.run(find_kernel(gpu, RepackKernel{dtype, run, static_cast<bool>(order)}), ceil_div(items, RepackKernel::threads),
          RepackKernel::threads, buffers,
          {items, vectors_in_line, length, lines, matrices.batch_sizes[1], step,
           along_k ? matrices.row_stride : matrices.k_stride, matrices.batch_strides[1], matrices.batch_strides[0],
           picks_in_row});
  return copy;
}

}  // namespace

KernelSpec prepare_operands(Problem& problem, const Family& family) {
  const auto prepare = [&](Matrices& operand, bool is_gathered) -> Layout {
    if (operand.packed != nullptr) return {};
    settle_strides(operand);
    if (!has_major_axis(operand) || (is_gathered && operand.major() != Major::k))
      operand = repack(problem.gpu, operand, Major::k);
    Layout layout =
        layout_for(is_gathered && family.loading == Loading::tma ? Loading::threads : family.loading, operand);
    layout.gathered = is_gathered;
    return layout;
  };
  KernelSpec spec = problem.plain_spec();
  const auto group_alignment = static_cast<int>(std::gcd(problem.left.k * size_of(spec.dtype), widest_alignment));
  spec.left = spec.window_rank != 0 ? Layout{Major::k, group_alignment, true} : prepare(problem.left, spec.grouped);
  spec.right = prepare(problem.right, false);
  return spec;
}

Matrices repack(const Gpu& gpu, const Matrices& matrices, Major major) {
  return matrices.packed != nullptr ? dequantized(matrices) : aligned_copy(gpu, matrices, major);
}

Matrices repack_in_order(const Problem& problem, const Buffer& order) {
  Matrices picks = problem.left;
  picks.rows = problem.sizes.m;
  return aligned_copy(problem.gpu, picks, Major::k, order, problem.experts.value_or(Experts()).picks_in_row);
}

}  // namespace giz::tensor::product

// Joining the parts of attention whose keys were split.
#include <giz/tile/online_softmax.hpp>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/attention/problem.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// One thread makes a few elements of a row. Keys are split only for few rows, so i32 reaches all records.
struct MergeKernel {
  static constexpr int threads = 64;
  DType dtype;
  int columns;

  auto operator<=>(const MergeKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.sdpa.merge.{}x{}", name_of(dtype), columns); }

  [[nodiscard]] Program build(const Target& target) const {
    // The time goes to waiting for memory, so this many records are asked for together.
    const int at_once = columns == 1 ? 16 : 8;
    Builder k(key(), threads, target);
    const Memory output = k.output(dtype), records = k.input(f32);
    const Value count = k.scalar(i32), depth = k.scalar(i32), splits = k.scalar(i32),
                element = k.global_index() * columns;
    k.await_grid();
    k.when(element < count, [&] {
      const Value row = element / depth, column = element - row * depth;
      const Value pitch = depth + record_tail, start = row * splits * pitch;
      const tiles::OnlineSoftmax softmax(k, 1);
      const Variable sums = k.variable(splat(k.constant(f32, 0), columns));
      k.loop(0, splits, at_once, [&](const Value& first) {
        const auto field = [&](const Value& offset, int length, Operand otherwise) {
          return vector_of(at_once, [&](int next) {
            const Value split = first + next, present = split < splits;
            return records.load_vector(start + split * pitch + offset, length, present, otherwise);
          });
        };
        const Value empty = pack({k.constant(f32, tiles::hidden_score), k.constant(f32, 0)});
        const Value summaries = field(depth, 2, empty), parts = field(column, columns, 0),
                    peaks = every(summaries, 2, 0);
        const Value factor = softmax.raise(folded(peaks, max)), weights = softmax.weights(peaks);
        softmax.add(folded(every(summaries, 2, 1) * weights, operator+));
        const Value more =
            vector_of(columns, [&](int at) { return folded(every(parts, columns, at) * weights, operator+); });
        sums.set(fma(sums, factor, more));
      });
      const Value total = softmax.totals(), sees_nothing = total == 0;
      output.store(element, cast(select(sees_nothing, 0, sums / total), dtype));
    });
    return k.finish();
  }
};

/// For a processor: one thread makes a row, in runs.
struct SimdMergeKernel {
  DType dtype;

  auto operator<=>(const SimdMergeKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.sdpa.merge.simd.{}", name_of(dtype)); }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), 1, target);
    const Memory output = k.output(dtype), records = k.input(f32);
    const Value depth = k.scalar(i32), splits = k.scalar(i32), pitch = depth + record_tail;
    k.await_grid();
    const auto for_each_record = [&](auto body) {
      k.loop(k.block() * splits * pitch, (k.block() + 1) * splits * pitch, pitch, body);
    };
    const tiles::OnlineSoftmax softmax(k, 1);
    for_each_record([&](const Value& record) {
      const Value peak = records.load(record + depth);
      static_cast<void>(softmax.raise(peak));
      const Value weight = softmax.weights(peak);
      softmax.add(records.load(record + depth + 1) * weight);
    });
    const Value total = softmax.totals();
    k.loop(0, depth, run_length, [&](const Value& column) {
      const Variable sums = k.variable(splat(k.constant(f32, 0), run_length));
      for_each_record([&](const Value& record) {
        const Value weight = softmax.weights(records.load(record + depth));
        sums.set(fma(records.load_vector(record + column, run_length), weight, sums));
      });
      output.store_vector(k.block() * depth + column, cast(select(total == 0, 0, sums / total), dtype));
    });
    return k.finish();
  }
};

}  // namespace

void merge_splits(const ArrayData& output, const Buffer& records, std::int64_t splits) {
  if (output.gpu.target().is_processor()) {
    return output.gpu.run(find_kernel(output.gpu, SimdMergeKernel{output.dtype}), output.span() / output.size(3), 1,
                          {output.buffer, records}, {output.size(3), splits});
  }
  // Until a GPU is full, it is quickest with a thread for each element.
  const int columns = output.span() >= 1 << 16 ? 4 : 1;
  output.gpu.run(find_kernel(output.gpu, MergeKernel{output.dtype, columns}),
                 ceil_div(output.span(), MergeKernel::threads * columns), MergeKernel::threads,
                 {output.buffer, records}, {output.span(), output.size(3), splits});
}

}  // namespace giz::tensor::attention

#include "tensor/src/product/add_splits.hpp"

#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/product/fused_output.hpp"
#include "tile/src/support/coordinates.hpp"

namespace giz::tensor::product {
namespace {

/// Each thread adds up a run of outputs.
struct AddSplitsKernel {
  static constexpr int threads = 128;
  /// That of the sums.
  DType dtype;
  Epilogue epilogue;
  Decomposition decomposition;
  bool carries;
  int run_length = 1;

  auto operator<=>(const AddSplitsKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.product.{}_splits.{}{}{}.x{}", carries ? "carry" : "add", name_of(dtype), epilogue.key(),
                     key_of(decomposition), run_length);
  }

  [[nodiscard]] Program build(const Target& target, ParameterList<Call>& list) const {
    Builder k(key(), threads, target);
    k.set_resident_blocks(4);  // Left to itself, a compiler spills a few registers to fit one more workgroup.
    const FusedOutput output(k, list, epilogue);
    const Value &m = output.matrix().m, &n = output.matrix().n;
    const Memory workspace =
        carries ? output.matrix().memory : list.input(k, dtype, [](const Call& call) { return *call.workspace; });
    const tiles::PartialSums sums(k, workspace, {m, n, {}, output.batches()}, {epilogue.matrices - 1});
    const Value runs_in_row = ceil_div(n, run_length), run = k.global_index();
    const Value line = quotient(run, runs_in_row), batch = quotient(line, m);
    const Value row = line - batch * m, column = (run - line * runs_in_row) * run_length;
    const Value splits = decomposition == Decomposition::stream_k
                             ? splits_of_tile(k, list, m, row, column)
                             : list.scalar(k, DType::i32, [](const Call& call) { return call.cuts.splits; });
    k.await_grid();
    k.when(batch < output.batches(), [&] {
      if (carries) return sums.carry(splits, batch, row, column, run_length);
      const FusedOutput::Inputs inputs = output.read(batch, row, column, {TilePosition{}}, run_length).front();
      const Value outputs = output.apply(inputs, sums.totals(splits, batch, row, column, run_length));
      output.matrix().store(k, output.matrix().locate(batch, row), column, outputs);
    });
    return k.finish();
  }

  /// The tiling comes as parameters, so that one kernel serves them all.
  [[nodiscard]] static Value splits_of_tile(Builder& k, ParameterList<Call>& list, const Value& m, const Value& row,
                                            const Value& column) {
    const auto number = [&](auto get) { return list.scalar(k, DType::i32, get); };
    const Value height = number([](const Call& call) { return call.tiling.rows; });
    const Value width = number([](const Call& call) { return call.tiling.columns / call.problem.epilogue.matrices; });
    const tiles::StreamKScheduler::Steps steps = {
        .in_tile = number([](const Call& call) { return giz::ceil_div(call.problem.sizes.k, call.tiling.k); }),
        .in_share = number([](const Call& call) { return call.cuts.steps; })};
    const Value tile_row = quotient(row, height), tile_column = quotient(column, width);
    return tiles::StreamKScheduler::splits(steps, tile_row, tile_column, quotient(m - 1, height) + 1);
  }
};

void run(AddSplitsKernel spec, const Call& call) {
  const Gpu& gpu = call.problem.gpu;
  const Sizes& sizes = call.problem.sizes;
  const auto blocks_for = [&](int run_length) {
    return giz::ceil_div(sizes.batches * sizes.m * giz::ceil_div(sizes.n, run_length), AddSplitsKernel::threads);
  };
  // Vectors take fewer loads, and single outputs more of the device.
  constexpr int vector = 4;
  // A processor's vectors are its neighbouring threads.
  spec.run_length = !gpu.target().is_processor() && blocks_for(vector) >= gpu.target().compute_units ? vector : 1;
  run_with_parameters(gpu, spec, blocks_for(spec.run_length), call);
}

}  // namespace

void add_splits(const Call& call, Decomposition decomposition) {
  run({tiles::sum_dtype(call.problem.left.dtype), call.problem.epilogue, decomposition, false}, call);
}

void carry_splits(const Call& call) {
  const DType dtype = tiles::sum_dtype(call.problem.left.dtype);
  run({dtype, {.result = dtype, .matrices = call.problem.epilogue.matrices}, Decomposition::split_k, true}, call);
}

}  // namespace giz::tensor::product

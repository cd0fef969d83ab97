// Depthwise convolution has nothing for a matrix unit to share. A thread takes a vector of channels of one output.
#include <numeric>

#include "codegen/src/support/text.hpp"
#include "tensor/src/convolution/convolve.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/product/arguments.hpp"
#include "tensor/src/product/parameters.hpp"

namespace giz::tensor {
namespace {

using product::Call;

struct DepthwiseKernel {
  static constexpr int threads = 128;
  DType dtype;
  product::Epilogue epilogue;
  int rank, width;
  /// Taps of the last axis whose loads are in flight together. It divides their number.
  int unrolled;

  auto operator<=>(const DepthwiseKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.conv.depthwise{}d.{}{}.x{}.u{}", rank, name_of(dtype), epilogue.key(), width, unrolled);
  }

  [[nodiscard]] Program build(const Target& target, ParameterList<Call>& list) const {
    Builder k(key(), threads, target);
    const product::FusedOutput output(k, list, epilogue);
    const Memory x = list.input(k, dtype, [](const Call& call) { return call.problem.left.buffer; });
    const Memory w = list.input(k, dtype, [](const Call& call) { return call.problem.right.buffer; });
    const std::vector<tiles::WindowAxis> axes = product::declare_windows(k, list, rank);
    const Value &m = output.matrix().m, &channels = output.matrix().n, zero = k.constant(DType::i32, 0);
    const tiles::Im2colSource windows({x, m, channels, channels, axes});
    const Value runs = divide(channels, width).first, row = quotient(k.global_index(), runs);
    const Value column = (k.global_index() - row * runs) * width;
    const tiles::Row window = windows.locate(zero, row);
    const Variable sums = k.variable(splat(k.constant(tiles::sum_dtype(dtype), 0), width));

    /// Where the taps of the axes so far have led: the pixels from the window's corner, and the number of the tap.
    struct Place {
      Value pixels, tap, exists;
    };
    const std::function<void(std::size_t, const Place&)> add_taps = [&](std::size_t at, const Place& outer) {
      const tiles::WindowAxis& axis = axes[at];
      const bool is_last = at + 1 == axes.size();
      const auto place_of = [&](const Value& tap) {
        const Value input = cast(window.more[at] + tap * axis.step, DType::u32);
        return Place{outer.pixels * widened(axis.inputs) + widened(tap * axis.step), outer.tap * axis.taps + tap,
                     outer.exists & (input < cast(axis.inputs, DType::u32))};
      };
      k.loop(0, axis.taps, is_last ? unrolled : 1, [&](const Value& first) {
        if (!is_last) return add_taps(at + 1, place_of(first));
        std::vector<std::pair<Value, Value>> terms;
        while (std::ssize(terms) < unrolled) {
          const Place place = place_of(first + std::ssize(terms));
          const Value pixel =
              x.load_vector(window.start + place.pixels * widened(channels) + widened(column), width, place.exists, 0);
          terms.emplace_back(pixel, w.load_vector(widened(place.tap) * widened(channels) + widened(column), width));
        }
        const DType wide = tiles::sum_dtype(dtype);
        for (const auto& [pixel, weight] : terms) sums.set(fma(cast(pixel, wide), cast(weight, wide), sums));
      });
    };
    k.await_grid();
    k.when(row < m, [&] {
      const product::FusedOutput::Inputs inputs = output.read(zero, row, column, {TilePosition{}}, width).front();
      add_taps(0, {widened(zero), zero, zero == 0});
      output.matrix().store(k, output.matrix().locate(zero, row), column, output.apply(inputs, {sums.get()}));
    });
    return k.finish();
  }
};

}  // namespace

void run_depthwise(const product::Problem& problem, const Buffer& result) {
  constexpr int most_unrolled = 7;
  const DType dtype = problem.left.dtype;
  const auto width = static_cast<int>(std::gcd(problem.sizes.n, widest_access / size_of(dtype)));
  int unrolled = most_unrolled;
  while (problem.windows.back().taps % unrolled != 0) --unrolled;
  const std::int64_t runs = problem.sizes.m * problem.sizes.n / width;
  if (runs > product::largest_size)
    throw_usage("conv: a depthwise result may have {} vectors of channels, but this has {}. Split the batch.",
                product::largest_size, runs);
  run_with_parameters(
      problem.gpu, DepthwiseKernel{dtype, problem.epilogue, static_cast<int>(problem.windows.size()), width, unrolled},
      ceil_div(runs, DepthwiseKernel::threads), Call{problem, result});
}

}  // namespace giz::tensor

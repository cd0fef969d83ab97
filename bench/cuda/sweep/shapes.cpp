#include "bench/cuda/sweep/shapes.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz::bench {
namespace {

constexpr std::int64_t most_rows = 16384, shortest_side = 64, longest_side = 32768;

/// The standard's distributions differ between libraries, but its engines do not.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : engine_(seed) {}

  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  std::int64_t log_uniform(std::int64_t low, std::int64_t high) {
    const auto first = static_cast<double>(low);
    return static_cast<std::int64_t>(first * std::pow(static_cast<double>(high + 1) / first, fraction()));
  }
  /// A fifth are not brought to a multiple of 64: half of those are multiples of 8, and the rest anything.
  std::int64_t side(std::int64_t low, std::int64_t high) {
    const double kind = fraction();
    const std::int64_t multiple = kind < 0.8 ? 64 : kind < 0.9 ? 8 : 1;
    return round_up(log_uniform(low, high), multiple);
  }

 private:
  std::mt19937_64 engine_;
};

ProductShape draw_dense(Draws& draws, DType dtype) {
  ProductShape shape = {.dtype = dtype, .transposes_left = draws.chance(0.5), .transposes_right = draws.chance(0.5)};
  const double kind = draws.fraction();
  const bool is_batched = kind < 0.1, is_deep = kind >= 0.93;
  if (is_batched) shape.batches = draws.log_uniform(2, 512);
  shape.m = draws.log_uniform(1, is_batched ? 1024 : is_deep ? 512 : most_rows);
  shape.n = draws.side(shortest_side, is_batched ? 1024 : is_deep ? 512 : longest_side);
  shape.k = is_deep ? draws.side(longest_side, 1 << 18) : draws.side(shortest_side, is_batched ? 1024 : longest_side);
  return shape;
}

/// The ranges of rows take turns, so that each has enough products for a mean.
ProductShape draw_quantized(Draws& draws, int bits, int turn) {
  constexpr std::int64_t least_weights = 32 << 20, bounds[] = {0, 16, 64, 128, most_rows};
  const std::int64_t* const range = &bounds[turn % 4];
  ProductShape shape = {.m = draws.log_uniform(range[0] + 1, range[1]), .bits = bits};
  while (shape.n * shape.k < least_weights) {
    shape.n = draws.side(shortest_side, longest_side);
    shape.k = round_up(draws.log_uniform(shortest_side, longest_side), 64);
  }
  return shape;
}

/// cuBLAS takes one layout, and sides that are multiples of 16. PyTorch adds that int8 has over 16 rows.
ProductShape draw_8_bit(Draws& draws, std::string_view format) {
  const auto side = [&] { return round_up(draws.side(shortest_side, longest_side), 16); };
  return {.m = draws.log_uniform(format == "int8" ? 17 : 1, most_rows), .n = side(), .k = side(), .format = format};
}

/// Each is set beside our own weights of the nearest width.
ProductShape draw_gguf(Draws& draws, int turn) {
  constexpr std::string_view types[] = {"Q4_0", "Q5_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "MXFP4"};
  const std::string_view type = types[static_cast<std::size_t>(turn) % std::size(types)];
  ProductShape shape = draw_quantized(draws, type == "Q8_0" ? 8 : 4, turn);
  shape.k = round_up(shape.k, 256);
  shape.format = type;
  return shape;
}

}  // namespace

std::string ProductShape::name() const {
  const std::string plain = bits != 0 ? formatted("q{}", bits) : std::string(name_of(dtype));
  return formatted("{}/{}{}/{}x{}x{}x{}", format.empty() ? plain : format, transposes_left ? 't' : 'n',
                   transposes_right ? 't' : 'n', batches, m, n, k);
}

std::vector<ProductShape> draw_shapes(std::string_view sweep, std::uint64_t seed, int count) {
  Draws draws(seed);
  const auto draw = [&](int turn) {
    if (sweep == "16-bit") return draw_dense(draws, turn % 2 == 0 ? DType::bf16 : DType::f16);
    if (sweep == "f32") return draw_dense(draws, DType::f32);
    if (sweep == "f64") return draw_dense(draws, DType::f64);
    if (sweep == "tf32") {
      ProductShape shape = draw_dense(draws, DType::f32);
      shape.format = "tf32";
      return shape;
    }
    if (sweep == "fp8") return draw_8_bit(draws, turn % 2 == 0 ? "fp8" : "fp8_rows");
    if (sweep == "fp8-blocks") return ProductShape{.m = 4096, .n = 7168, .k = 16384, .format = "fp8_blocks"};
    if (sweep == "int8") return draw_8_bit(draws, "int8");
    if (sweep == "GGUF") return draw_gguf(draws, turn);
    if (sweep != "4-bit" && sweep != "8-bit") throw_usage("there is no sweep {}: take {}", sweep, sweep_names);
    return draw_quantized(draws, sweep == "4-bit" ? 4 : 8, turn);
  };
  std::vector<ProductShape> shapes;
  while (std::ssize(shapes) < count) shapes.push_back(draw(static_cast<int>(shapes.size())));
  return shapes;
}

}  // namespace giz::bench

// The mainloop for an i8 left operand and a quantized right one, which multiplies their bytes. For each span of K:
//
//   sum of (x * sx) * (q * scale + bias) = sx * scale * (sum of x * q) + sx * bias * (sum of x)
//
// A span of a band stays in registers while the rows pass by, so that they share the cost of decoding it.
#include "codegen/src/support/fail.hpp"
#include "tile/src/simd/band.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles::simd {
namespace {

constexpr int quad = 4, each_byte = 0x01010101;

class Bytes {
 public:
  Bytes(const WorkTile& tile, const BlockSource& right)
      : tile_(tile),
        k_(tile.k),
        tiling_(tile.tiling),
        lanes_(tile.lanes),
        format_(right.blocks().format()),
        fields_(format_),
        span_(format_.group % simd_byte_span == 0 ? simd_byte_span : Band::least_span),
        band_(tile, right, tiling_.k),
        quads_(k_.shared(DType::i32, tiling_.rows * tiling_.k / quad)),
        terms_(k_.shared(DType::f32, 2 * tiling_.rows * tiling_.k / span_)),
        totals_(k_.shared(DType::f32, tiling_.rows * tiling_.columns)) {}

  void record() const {
    const auto for_each_band = [&](const std::function<void(const Value&, const Value&)>& body) {
      tile_.for_each_matrix([&](const Value& first) {
        tile_.for_each_column(first, lanes_, [&](const Value& column) { body(first, column); });
      });
    };
    for_each_band([&](const Value&, const Value& column) {
      for_each_row([&](const Value& row) { totals_.store(total_index(row, column), tile_.zeros); });
    });
    tile_.for_each_step(tiling_.k, [&](const Step& step) {
      for_each_row([&](const Value& row) { pack_left(step, row); });
      for_each_band([&](const Value& first, const Value& column) { multiply(step, first, column); });
    });
    tile_.store(tile_.zero, tile_.rows, lanes_, [&](const Value& row, const Value& column) {
      return totals_.load_vector(total_index(row, column), lanes_);
    });
    tile_.product.epilogue.end();
  }

 private:
  void for_each_row(const WorkTile::Body& body) const { k_.loop(0, tile_.rows, 1, std::cref(body)); }
  /// The totals of a band lie together, and so do the rows of a span.
  [[nodiscard]] Value total_index(const Value& row, const Value& column) const {
    return column * tiling_.rows + row * lanes_;
  }
  [[nodiscard]] Value span_index(const Value& row, const Value& at) const {
    return divide(at, span_).first * tiling_.rows + row;
  }

  /// Each span gets its bytes in the order of the fields, and two terms: its scale, and what its sum is needed as.
  void pack_left(const Step& step, const Value& row) const {
    const Row from = tile_.left_row(row);
    const WorkTile::ScaleAt scale_at = tile_.left_scales(row);
    k_.loop(0, step.length, span_, [&](const Value& at) {
      const Value quads = fields_.sorted_like_quads(read_run(tile_.product.left, from, step, at, span_, true));
      const Value index = span_index(row, at);
      quads_.store(index * (span_ / quad), quads);
      const Value sum = folded(dot_bytes((quads & 0) | each_byte, quads, 0), operator+);
      const Value scale = scale_at(step.begin + at);
      terms_.store(index * 2, scale);
      terms_.store(index * 2 + 1,
                   format_.affine ? scale * cast(sum, DType::f32) : bitcast(sum * -fields_.offset, DType::f32));
    });
  }

  void multiply(const Step& step, const Value& first, const Value& column) const {
    band_.for_each_span(first, column, step, span_, [&](const Value& at) {
      std::vector<Value> right;
      for (int word = 0; word < span_ / fields_.count; ++word)
        for (const Value& quads : fields_.quads(band_.parts(at, word))) right.push_back(quads);
      const BlockMatrix::Factors factors = band_.factors(step, at);
      for_each_row([&](const Value& row) {
        const Value index = span_index(row, at), scale = terms_.load(index * 2), of_sum = terms_.load(index * 2 + 1);
        Value sums = splat(factors.biases ? tile_.zero : bitcast(of_sum, DType::i32), lanes_);
        for (int next = 0; const Value& quads : right)
          sums = dot_bytes(quads, quads_.load(index * (span_ / quad) + next++), sums);
        Value total = totals_.load_vector(total_index(row, column), lanes_);
        if (factors.biases) total = fma(*factors.biases, of_sum, total);
        totals_.store(total_index(row, column), fma(cast(sums, DType::f32), factors.scales * scale, total));
      });
    });
  }

  const WorkTile& tile_;
  Builder& k_;
  Tiling tiling_;
  int lanes_;
  BlockFormat format_;
  Fields fields_;
  int span_;
  Band band_;
  Memory quads_, terms_, totals_;
};

}  // namespace
}  // namespace giz::tiles::simd

bool giz::tiles::simd_bytes_takes(const BlockFormat& format) {
  return format.bits != 0 && simd::Band::suits(format) && format.levels != Levels::e4m3 &&
         format.levels != Levels::e5m2;
}

void giz::tiles::simd_bytes(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product) {
  const auto* const right = dynamic_cast<const BlockSource*>(&product.right);
  if (product.left.dtype() != DType::i8 || right == nullptr || !simd_bytes_takes(right->blocks().format()))
    throw_usage("simd_bytes needs a left operand of i8, and a BlockSource whose format simd_bytes_takes.");
  simd::Bytes(simd::WorkTile::begin("simd_bytes", k, target, tiling, product), *right).record();
}

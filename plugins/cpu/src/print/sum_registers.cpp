#include "plugins/cpu/src/print/sum_registers.hpp"

namespace giz::cpu {
namespace {

using llvm_ir::constant;

constexpr int tile_side = 16, tile_count = 8;

/// The tiles are named outright, since LLVM's allocator for them differs from version to version. The sums take the
/// first four, and each operand two more.
class AmxTiles final : public SumRegisters {
 public:
  AmxTiles(llvm_ir::Writer& out, const ir::Product& product)
      : out_(out),
        down_(product.rows / tile_side),
        across_(product.columns / tile_side),
        instruction_(product.unit.input == DType::i8 ? "llvm.x86.tdpbssd" : "llvm.x86.tdpbf16ps") {}

  void clear() override {
    for (int tile = 0; tile < down_ * across_; ++tile) out_.call(std::nullopt, "llvm.x86.tilezero", {name_of(tile)});
  }
  void load(const WordRows& sums) override { move_sums(load_tile, sums); }
  void store(const WordRows& sums) override { move_sums(store_tile, sums); }

  /// Tiles are not renamed, so each is loaded as late as it can be.
  void multiply(const WordRows& left, const WordRows& right) override {
    constexpr int first_left = 4, first_right = 6;
    for (int row = 0; row < down_; ++row) {
      const int own = first_left + row % 2;
      move(stream_tile, own, left, row, 0);
      for (int column = 0; column < across_; ++column) {
        if (row == 0) move(load_tile, first_right + column, right, 0, column);
        out_.call(std::nullopt, instruction_,
                  {name_of(row * across_ + column), name_of(own), name_of(first_right + column)});
      }
    }
  }

 private:
  static constexpr const char *load_tile = "llvm.x86.tileloadd64", *store_tile = "llvm.x86.tilestored64";
  /// The left rows pass through the first cache, and leave the right panel there.
  static constexpr const char* stream_tile = "llvm.x86.tileloaddt164";

  static Value name_of(int tile) { return constant({DType::u8}, tile); }

  void move(const char* instruction, int tile, const WordRows& rows, int row, int column) {
    const Value address = rows.at(out_, row * tile_side, column * tile_side);
    out_.call(std::nullopt, instruction, {name_of(tile), address, constant({DType::i64}, rows.pitch_bytes)});
  }
  void move_sums(const char* instruction, const WordRows& sums) {
    for (int tile = 0; tile < down_ * across_; ++tile) move(instruction, tile, sums, tile / across_, tile % across_);
  }

  llvm_ir::Writer& out_;
  int down_, across_;
  std::string instruction_;
};

/// Each pair of a left row is repeated across a vector, and meets a row of the right tile.
class DotVectors final : public SumRegisters {
 public:
  DotVectors(llvm_ir::Writer& out, const Architecture& architecture, const ir::Product& product)
      : out_(out),
        is_arm_(architecture.instruction_set == InstructionSet::arm),
        vector_{DType::f32, architecture.vector_bytes / 4},
        rows_(product.rows),
        across_(product.columns / vector_.count),
        pairs_(product.depth / 2) {
    while (std::ssize(sums_) < std::int64_t{rows_} * across_) sums_.push_back(out.allocate(vector_));
  }

  void clear() override {
    for (const Value& sum : sums_) out_.store(constant(vector_, 0), sum);
  }
  void load(const WordRows& sums) override {
    for (int at = 0; const Value& sum : sums_) out_.store(out_.load(vector_, place_of(sums, at++)), sum);
  }
  void store(const WordRows& sums) override {
    for (int at = 0; const Value& sum : sums_) out_.store(out_.load(vector_, sum), place_of(sums, at++));
  }

  void multiply(const WordRows& left, const WordRows& right) override {
    for (int pair = 0; pair < pairs_; ++pair) {
      Parts rights;
      for (int column = 0; column < across_; ++column)
        rights.push_back(out_.load(vector_.with(DType::i32), right.at(out_, pair, column * vector_.count)));
      for (int row = 0; row < rows_; ++row) {
        const Value repeated = out_.splat(out_.load({DType::i32}, left.at(out_, row, pair)), vector_.count);
        for (int column = 0; column < across_; ++column) {
          const Value& sum = sums_[row * across_ + column];
          out_.store(dot(out_.load(vector_, sum), rights[column], repeated), sum);
        }
      }
    }
  }

 private:
  Value place_of(const WordRows& sums, int at) { return sums.at(out_, at / across_, at % across_ * vector_.count); }

  /// LLVM 15 has words for x86's pairs, and later versions still take them.
  Value dot(const Value& sums, const Value& a, const Value& b) {
    if (!is_arm_) return out_.call(vector_, "llvm.x86.avx512bf16.dpbf16ps.512", {sums, a, b});
    const Type pairs = llvm_ir::halves(2 * vector_.count, DType::bf16);
    return out_.call(vector_, "llvm.aarch64.neon.bfdot.v4f32.v8bf16",
                     {sums, out_.bitcast(a, pairs), out_.bitcast(b, pairs)});
  }

  llvm_ir::Writer& out_;
  bool is_arm_;
  Type vector_;
  int rows_, across_, pairs_;
  Parts sums_;  // Private variables, row by row.
};

}  // namespace

std::unique_ptr<SumRegisters> SumRegisters::make(llvm_ir::Writer& out, const Architecture& architecture,
                                                 const ir::Product& product) {
  if (architecture.units == Units::amx) return std::make_unique<AmxTiles>(out, product);
  return std::make_unique<DotVectors>(out, architecture, product);
}

Value configure_tiles(llvm_ir::Writer& out) {
  constexpr int palette = 1, widths_start = 16, heights_start = 48;
  const Type layout = {DType::u8, 64};
  Value earlier = out.allocate(layout);
  const Value own = out.allocate(layout);
  const auto set = [&](int byte, const Value& value) {
    out.store(value, out.offset(own, DType::u8, llvm_ir::constant_i32(byte)));
  };
  set(0, constant(layout, 0));
  set(0, constant({DType::u8}, palette));
  set(widths_start, constant({DType::u16, tile_count}, std::int64_t{4} * tile_side));
  set(heights_start, constant({DType::u8, tile_count}, tile_side));
  out.call(std::nullopt, "llvm.x86.sttilecfg", {earlier});
  out.call(std::nullopt, "llvm.x86.ldtilecfg", {own});
  return earlier;
}

void restore_tiles(llvm_ir::Writer& out, const Value& earlier) {
  out.call(std::nullopt, "llvm.x86.ldtilecfg", {earlier});
}

}  // namespace giz::cpu

// Block-quantized operands: the table of their formats, and how kernels read them.
#pragma once

#include <giz/tile/loader.hpp>

#include <array>
#include <string>

namespace giz::tiles {

/// A row of a matrix is 32-bit words of fields, lowest first. An element is its field's level times its group's scale,
/// plus the group's bias.
struct BlockFormat {
  /// Of a field. 0 stands for a matrix that is not quantized.
  int bits = 0;
  /// A level is (field ^ zero) - zero. So half of the range makes it two's complement.
  int zero = 0;
  /// Whether groups have biases.
  bool affine = false;

  // These two are a matrix's own.
  int group = 0;
  /// Each row is whole runs of 32 elements, and starts at a multiple of 16 bytes.
  bool aligned = false;

  [[nodiscard]] int in_word() const { return 32 / bits; }
  [[nodiscard]] std::uint32_t mask() const { return (1U << bits) - 1; }
  [[nodiscard]] int highest_level() const { return static_cast<int>(mask()) - zero; }
  /// Such as "q4g64a".
  [[nodiscard]] std::string key() const;
  auto operator<=>(const BlockFormat&) const = default;
};

inline constexpr BlockFormat block_formats[] = {
    {.bits = 4, .affine = true}, {.bits = 4, .zero = 8}, {.bits = 8, .affine = true}, {.bits = 8, .zero = 128}};

/// That row of the table, for a matrix with such groups; nothing if there is none.
[[nodiscard]] std::optional<BlockFormat> find_block_format(int bits, bool affine, int group, bool aligned = true);

/// A quantized matrix in buffers: dense words, and a scale and any bias for each group of each row.
class BlockMatrix {
 public:
  /// `columns` is the i32 length of a row. `biases` is empty unless the format is affine.
  BlockMatrix(Builder& k, const BlockFormat& format, Memory words, Memory scales, Memory biases, Value columns);

  [[nodiscard]] const BlockFormat& format() const { return format_; }
  /// That of the scales, and of the elements.
  [[nodiscard]] DType dtype() const { return scales_.dtype(); }
  [[nodiscard]] const Memory& words() const { return words_; }
  [[nodiscard]] const Memory& scales() const { return scales_; }
  [[nodiscard]] const Memory& biases() const { return biases_; }

  /// Elements of the i64 `row`, from the i32 `column`. Their number is a power of two that divides the column. They are
  /// zeros past the row's end, and everywhere unless `row_exists`.
  [[nodiscard]] Value load(const Value& row, const Value& row_exists, const Value& column, int count) const;
  /// The half of `load` that reads: the words, then each group's scale and any bias.
  [[nodiscard]] std::vector<Value> fetch(const Value& row, const Value& row_exists, const Value& column,
                                         int count) const;
  /// The other half. It gives f32 values that have yet to be rounded to the dtype.
  [[nodiscard]] Value unpack(List<Value> fetched, const Value& column, int count) const;

  /// A group's 16-bit scale and any bias as one u32, for `decode_pair`.
  [[nodiscard]] Value factors(List<Value> group) const;
  /// Two 16-bit elements times `shrinkage`, in three instructions. Each half of the u32 `word` has one of their fields
  /// in its low byte, so many `places` up. Needs Target::exact_f32.
  [[nodiscard]] Value decode_pair(const Value& word, std::array<int, 2> places, const Value& factors) const;
  /// A power of two, so it changes no rounding short of an underflow.
  [[nodiscard]] float shrinkage() const { return dtype() == DType::bf16 ? 0x1p-6F : 1; }

 private:
  [[nodiscard]] Value unknown(const Value& marks) const;
  [[nodiscard]] Value levels(Value words, const Value& column, int count) const;

  Builder& k_;
  BlockFormat format_;
  Memory words_, scales_, biases_;
  Value columns_;
};

/// A BlockMatrix as threads read it.
class BlockSource final : public Source {
 public:
  /// `rows` has no memory, and its strides count the matrix's rows.
  BlockSource(Matrix rows, std::reference_wrapper<const BlockMatrix> blocks)
      : rows_(std::move(rows)), blocks_(blocks) {}

  [[nodiscard]] const Matrix& rows() const { return rows_; }
  [[nodiscard]] const BlockMatrix& blocks() const { return blocks_; }

  [[nodiscard]] DType dtype() const override { return blocks_.dtype(); }
  [[nodiscard]] Major major() const override { return Major::k; }
  [[nodiscard]] Row locate(const Value& batch, const Value& row) const override { return rows_.locate(batch, row); }
  [[nodiscard]] Value load(const Row& row, const Value& k_index, int count) const override {
    return decode(fetch(row, k_index, count), k_index, count);
  }
  [[nodiscard]] std::vector<Value> fetch(const Row& row, const Value& k_index, int count) const override {
    return blocks_.fetch(row.start, row.number < rows_.rows, k_index, count);
  }
  [[nodiscard]] Value decode(List<Value> fetched, const Value& k_index, int count) const override {
    return cast(blocks_.unpack(fetched, k_index, count), dtype());
  }

 private:
  Matrix rows_;
  const BlockMatrix& blocks_;
};

/// TMA loads the words of a right operand, and consumers decode them into the registers that their unit multiplies
/// from. It takes swapped operands, and a unit that `chains`.
class DecodingLoader final : public Loader {
 public:
  /// A thread holds rows that lie this far apart, which is the run for an interleave.
  static constexpr int row_step = 8;

  /// `words` are the source's, as a matrix of their own.
  DecodingLoader(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const BlockSource& source, Matrix words);
  /// Whether a step is whole groups or lies in one, and its words can be cut into boxes.
  [[nodiscard]] static bool fits(const Tiling& tiling, const BlockFormat& format, Interleave interleave = {});

  [[nodiscard]] std::int64_t tma_bytes() const override { return words_.tma_bytes(); }
  [[nodiscard]] LoadStep begin(const Work& work, const Producers& producers) const override;
  [[nodiscard]] Tile tile(const Value& stage) const override { return words_.tile(stage); }
  [[nodiscard]] ReadStep fragments(const Work& work, const Value& row) const override;
  [[nodiscard]] float shrinkage() const override { return blocks_.shrinkage(); }

 private:
  /// One of a thread's rows: of the matrix, and of the words in workgroup memory.
  struct OwnRow {
    Row in_matrix;
    Value in_tile;
  };

  class RowDecoder;

  [[nodiscard]] int groups_in_chunk() const;
  [[nodiscard]] Value group_at(const Value& k_index) const;
  [[nodiscard]] std::vector<Value> factors_of(List<Value> chunk) const;
  [[nodiscard]] std::vector<Value> load_chunk(const std::vector<OwnRow>& rows, const Value& first_group) const;

  Builder& k_;
  int unit_rows_;
  Matrix rows_;
  const BlockMatrix& blocks_;
  TmaLoader words_;
};

}  // namespace giz::tiles

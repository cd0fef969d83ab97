// Block-quantized operands: the table of their formats, and how kernels read them.
#pragma once

#include <giz/tile/divisor.hpp>
#include <giz/tile/loader.hpp>

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace giz::tiles {

/// How the groups of a matrix get their scales and biases. Beside `scales` it may have a second buffer, `extras`.
enum class Scaling : std::uint8_t {
  /// A float scale for each group. The extras are float biases.
  floats,
  /// A byte e for each group, which stands for 2^(e - 128).
  exponents,
  /// An f16 scale for each `super_group`, which is multiplied by an i8 of the extras for each group. If affine, both
  /// come in pairs, and the second product is minus the bias.
  two_levels,
  /// An f32 scale for each group. A u8 of the extras is the level that stands for zero.
  zero_points,
  /// An f32 scale for each group of some rows. Rows of words are filled up with zeros to 32 elements.
  blocks,
};

/// What a field's bits stand for.
enum class Levels : std::uint8_t {
  integers,
  /// Twice its value as a 4-bit float.
  e2m1,
  /// Its value as an 8-bit float.
  e4m3,
  e5m2,
};

/// A row of a matrix is 32-bit words of fields, lowest first. An element is its field's level times its group's scale,
/// plus the group's bias.
struct BlockFormat {
  static constexpr int super_group = 256;

  /// A format with a name has f32 values. Any other's have the dtype of its scales. Both are read as any float.
  std::string_view name = {};
  /// Of a field. 0 stands for a matrix that is not quantized.
  int bits = 0;
  /// Further bits of each 4-bit field. They follow the row's words, up to a multiple of 16 bytes. One word of them
  /// serves 4 / high_bits words: its nibble i has the high bits of their nibbles i, the first word's lowest.
  int high_bits = 0;
  /// An integer level is (field ^ zero) - zero. So half of the range makes it two's complement.
  int zero = 0;
  Levels levels = Levels::integers;
  /// Whether groups have biases.
  bool affine = false;
  Scaling scaling = Scaling::floats;

  /// It is a matrix's own where the format has no name.
  DType scales_dtype = DType::f16;
  /// It is a matrix's own where the table has 0.
  int group = 0;
  /// A matrix's own: each row is whole runs of 32 elements, and starts at a multiple of 16 bytes.
  bool aligned = false;

  [[nodiscard]] bool is_named() const { return !name.empty(); }
  [[nodiscard]] int in_word() const { return 32 / bits; }
  [[nodiscard]] std::uint32_t mask() const { return (1U << bits) - 1; }
  [[nodiscard]] int highest_level() const { return static_cast<int>(mask()) - zero; }
  /// The columns that share one of the `scales`.
  [[nodiscard]] int scale_span() const { return scaling == Scaling::two_levels ? super_group : group; }
  [[nodiscard]] std::int64_t words_in_row(std::int64_t columns) const;
  /// For levels that are 8-bit floats.
  [[nodiscard]] DType float8() const { return levels == Levels::e4m3 ? DType::f8_e4m3 : DType::f8_e5m2; }
  [[nodiscard]] DType values_dtype() const { return is_named() ? DType::f32 : scales_dtype; }
  [[nodiscard]] std::optional<DType> extras_dtype() const;
  /// Whether arithmetic in that dtype gives its elements. Else they go through f32, which takes more registers.
  [[nodiscard]] bool decodes_in(DType dtype) const;
  /// Whether it does so with each scale as the sum of two. Four bits times the three that bf16 drops of an f16 are
  /// exact.
  [[nodiscard]] bool splits_scales_in(DType dtype) const {
    return dtype == DType::bf16 && is_named() && scaling == Scaling::floats && bits + high_bits == 4 && !affine;
  }
  /// Such as "q4g64a.f16".
  [[nodiscard]] std::string key() const;
  auto operator<=>(const BlockFormat&) const = default;
};

inline constexpr BlockFormat block_formats[] = {
    {.bits = 4, .affine = true},
    {.bits = 4, .zero = 8},
    {.bits = 8, .affine = true},
    {.bits = 8, .zero = 128},
    // GGUF's, with the values of its blocks but not their layout.
    {.name = "Q4_0", .bits = 4, .zero = 8, .group = 32},
    {.name = "Q4_1", .bits = 4, .affine = true, .group = 32},
    {.name = "Q5_0", .bits = 4, .high_bits = 1, .zero = 16, .group = 32},
    {.name = "Q5_1", .bits = 4, .high_bits = 1, .affine = true, .group = 32},
    {.name = "Q8_0", .bits = 8, .zero = 128, .group = 32},
    {.name = "Q4_K", .bits = 4, .affine = true, .scaling = Scaling::two_levels, .group = 32},
    {.name = "Q5_K", .bits = 4, .high_bits = 1, .affine = true, .scaling = Scaling::two_levels, .group = 32},
    {.name = "Q6_K", .bits = 4, .high_bits = 2, .zero = 32, .scaling = Scaling::two_levels, .group = 16},
    {.name = "MXFP4",
     .bits = 4,
     .levels = Levels::e2m1,
     .scaling = Scaling::exponents,
     .scales_dtype = DType::u8,
     .group = 32},
    // GPTQ's and AWQ's.
    {.name = "uint4", .bits = 4, .affine = true, .scaling = Scaling::zero_points, .scales_dtype = DType::f32},
    {.name = "uint8", .bits = 8, .affine = true, .scaling = Scaling::zero_points, .scales_dtype = DType::f32},
    // Scaled operands, by the names of their dtypes.
    {.name = "i8", .bits = 8, .zero = 128, .scaling = Scaling::blocks, .scales_dtype = DType::f32},
    {.name = "f8_e4m3", .bits = 8, .levels = Levels::e4m3, .scaling = Scaling::blocks, .scales_dtype = DType::f32},
    {.name = "f8_e5m2", .bits = 8, .levels = Levels::e5m2, .scaling = Scaling::blocks, .scales_dtype = DType::f32}};

/// That row of the table, for a matrix with such groups and scales; nothing if there is none.
[[nodiscard]] std::optional<BlockFormat> find_block_format(int bits, bool affine, int group, DType scales,
                                                           bool aligned = true);
/// The same by its name. A row that has a group keeps it, and a matrix's rows must then be whole spans, and aligned.
[[nodiscard]] std::optional<BlockFormat> find_block_format(std::string_view name, int group = 0, bool aligned = true);

/// Where a word's elements lie, once each is an unsigned field that crosses no half of a word. That takes one or two
/// words, its parts, which count as one long number.
struct Fields {
  explicit Fields(const BlockFormat& format);

  /// The field of an element of each word, unflipped, as i32. It lies `place` bits up.
  [[nodiscard]] Value field(List<Value> words, int element, int place) const;
  /// All fields of each word as the unsigned bytes of one or two i32, for `dot_bytes`.
  [[nodiscard]] std::vector<Value> quads(List<Value> words) const;
  /// Some words' worth of i8, each word's in the order of its `quads`, as i32.
  [[nodiscard]] Value sorted_like_quads(const Value& bytes) const;

  /// The first bit of each element.
  std::array<int, 8> starts = {};
  int count, parts = 1;
  /// A level is (field ^ flipped) - offset.
  int bits, flipped, offset;

 private:
  [[nodiscard]] Value unflipped(List<Value> words, int element) const;
  [[nodiscard]] std::vector<int> quad_order() const;
};

/// A quantized matrix in dense buffers.
class BlockMatrix {
 public:
  /// `extras` is empty unless the format has some.
  struct Buffers {
    Memory words, scales, extras;
    /// For Scaling::blocks: the rows that share their scales, in i32.
    std::optional<Divisor> block_rows = {};
  };
  /// f32, with an element for each of some groups.
  struct Factors {
    Value scales;
    std::optional<Value> biases;
  };

  /// Its elements are read as `dtype`. `columns` is the i32 length of a row.
  BlockMatrix(Builder& k, const BlockFormat& format, DType dtype, Buffers buffers, Value columns);

  [[nodiscard]] const BlockFormat& format() const { return format_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Memory& words() const { return buffers_.words; }
  [[nodiscard]] const Memory& scales() const { return buffers_.scales; }
  [[nodiscard]] const Memory& extras() const { return buffers_.extras; }

  /// Elements of the i64 `row`, from the i32 `column`. Their number is a power of two that divides the column. They are
  /// zeros past the row's end, and everywhere unless `row_exists`.
  [[nodiscard]] Value load(const Value& row, const Value& row_exists, const Value& column, int count) const;
  /// The half of `load` that reads: the words, any high bits, then `fetch_groups` for each span of the scales.
  [[nodiscard]] std::vector<Value> fetch(const Value& row, const Value& row_exists, const Value& column,
                                         int count) const;
  /// The other half. It gives f32 values that have yet to be rounded to the dtype.
  [[nodiscard]] Value unpack(List<Value> fetched, const Value& column, int count) const;

  /// The parts of the Fields of such elements. With no `row_exists` they must all lie inside the matrix.
  [[nodiscard]] std::vector<Value> load_parts(const Value& row, const std::optional<Value>& row_exists,
                                              const Value& column, int count) const;
  /// Hints that an element, or a group's factors, will be read. They need not exist.
  void prefetch(const Value& row, const Value& column, CacheLevel level = CacheLevel::first) const;
  void prefetch_groups(const Value& first) const;
  /// As `unpack`, but only the element `field` of each word. Each has factors of its own.
  [[nodiscard]] Value unpack_field(List<Value> parts, int field, const Factors& factors) const;

  /// The i64 number of an i64 row's first group.
  [[nodiscard]] Value first_group(const Value& row) const;
  /// The scales and any extras of `count` groups, which with two levels lie in one span. The i64 `first` counts through
  /// the whole matrix.
  [[nodiscard]] std::vector<Value> fetch_groups(const Value& first, const Value& exists, int count = 1) const;
  [[nodiscard]] Factors widen(List<Value> groups) const;

  [[nodiscard]] bool decodes_in_16_bits() const { return format_.decodes_in(dtype_); }
  /// For `decode_pair`, of each of the fetched groups: its 16-bit scale and bias as one u32, or else the f32 ones.
  [[nodiscard]] std::vector<Value> factors(List<Value> groups) const;
  /// Each half of the u32 `word` has one field in its low byte, so many `places` up. `high` has any high bits, where
  /// they belong above those.
  struct Pair {
    Value word;
    std::array<int, 2> places;
    std::optional<Value> high = {};
  };
  /// Two 16-bit elements times `shrinkage`, in three instructions for the plainest formats. Needs Target::exact_f32.
  [[nodiscard]] Value decode_pair(const Pair& pair, const Value& factors) const;
  /// A power of two, so it changes no rounding short of an underflow.
  [[nodiscard]] float shrinkage() const {
    return dtype_ == DType::bf16 && decodes_in_16_bits() && format_.levels == Levels::integers ? 0x1p-6F : 1;
  }

 private:
  /// The i64 index of the row's first word, and that of its high bits.
  [[nodiscard]] std::pair<Value, Value> row_starts(const Value& row) const;
  [[nodiscard]] Value unknown(const Value& marks) const;
  [[nodiscard]] Value fetch_words(const Value& start, int bits, const std::optional<Value>& row_exists,
                                  const Value& column, int count) const;
  [[nodiscard]] std::vector<Value> fetch_planes(const Value& row, const std::optional<Value>& row_exists,
                                                const Value& column, int count) const;
  [[nodiscard]] std::vector<Value> parts_of(List<Value> planes, const Value& column, int count) const;
  [[nodiscard]] std::vector<Value> with_high_bits(const Value& words, Value high, const Value& column, int count) const;
  [[nodiscard]] Value levels(List<Value> parts, List<int> elements) const;
  [[nodiscard]] Value integer_pair(const Pair& pair, DType dtype) const;
  [[nodiscard]] Value scaled(const Value& levels, const Factors& factors) const;

  Builder& k_;
  BlockFormat format_;
  DType dtype_;
  Buffers buffers_;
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
  DecodingLoader(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const BlockSource& source,
                 const Matrix& words);
  /// Whether a step is whole groups or lies in one, and its words can be cut into boxes.
  [[nodiscard]] static bool fits(const Tiling& tiling, const BlockFormat& format, Interleave interleave = {});
  /// The workgroup memory of one stage.
  [[nodiscard]] static std::int64_t stage_bytes(const Tiling& tiling, const BlockFormat& format);

  [[nodiscard]] std::int64_t tma_bytes() const override { return stage_bytes(tiling(), blocks_.format()); }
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
  std::optional<TmaLoader> high_words_;
};

}  // namespace giz::tiles

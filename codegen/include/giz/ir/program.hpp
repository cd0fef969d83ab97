// A kernel as flat, read-only plain data: what the builder makes, the passes rewrite and a plugin is handed.
#pragma once

#include <giz/dtype.hpp>
#include <giz/ir/ops.hpp>
#include <giz/matrix_unit.hpp>
#include <giz/memory_order.hpp>

#include <cstddef>
#include <cstdint>

namespace giz::ir {

/// Rises when a row type below changes. New operations do not raise it: a plugin lists the ones it knows.
inline constexpr std::uint32_t version = 2;

/// A row of one of a program's tables. A value is named by the row of the instruction that makes it.
using Id = std::uint32_t;
/// Names no row.
inline constexpr Id no_id = 0xFFFFFFFF;

/// The longest vector.
inline constexpr int max_elements = 256;
/// The most axes of a TiledView.
inline constexpr int max_view_rank = 5;

/// Rows that someone else owns.
template <class T>
struct Table {
  const T* rows = nullptr;
  std::uint32_t count = 0;

  // As std::span's.
  [[nodiscard]] constexpr std::uint32_t size() const { return count; }
  [[nodiscard]] constexpr bool empty() const { return count == 0; }
  [[nodiscard]] constexpr const T* begin() const { return rows; }
  [[nodiscard]] constexpr const T* end() const { return rows + count; }
  [[nodiscard]] constexpr const T& operator[](std::size_t row) const { return rows[row]; }
};

/// What each thread holds: one element, a vector of them, or with no elements nothing.
struct Type {
  DType dtype = DType::boolean;
  std::uint16_t elements = 0;

  /// Its size in memory.
  [[nodiscard]] constexpr std::int64_t bytes() const { return (traits_of(dtype).bits * elements + 7) >> 3; }
  bool operator==(const Type&) const = default;
};

/// A line of the author's C++.
struct SourceLine {
  const char* file = "";
  std::uint32_t line = 0;
};

/// One operation. Its row in <giz/ir/ops.hpp> says what the operands and `immediate` mean.
struct Instruction {
  Op op = Op::constant;
  Type type = {};
  std::uint16_t operand_count = 0;
  Id first_operand = 0;  ///< In Program::operands.
  Id line = 0;           ///< In Program::lines.
  std::int64_t immediate = 0;

  /// An atomic's; `relaxed` for all else.
  [[nodiscard]] constexpr MemoryOrder order() const {
    return is_atomic(op) ? static_cast<MemoryOrder>(immediate) : MemoryOrder::relaxed;
  }
};

/// Where a Memory lies.
enum class Space : std::uint8_t {
  input,     ///< A buffer parameter that is only read. It may overlap an output.
  output,    ///< A buffer parameter that may be read and written.
  shared,    ///< Workgroup memory. It starts undefined.
  barriers,  ///< Arrival barriers, 8 bytes each in workgroup memory. They are ready when the kernel starts.
};

/// A buffer parameter, or a piece of workgroup memory.
struct Memory {
  Space space = Space::input;
  DType dtype = DType::u8;
  /// An input that may be read before await_grid.
  bool early = false;
  /// 0, 32, 64 or 128: a hint to permute the 16-byte chunks of each run of that many bytes, against bank conflicts.
  /// Every access sees the same permutation, so it changes no result.
  std::uint8_t swizzle = 0;
  /// For barriers: the arrivals of one phase.
  std::int32_t arrivals = 0;
  /// In workgroup memory: the number of elements or barriers, and the first one's byte.
  std::int64_t count = 0, offset = 0;
  /// For a buffer: its position among a run's buffers.
  Id parameter = no_id;
  /// Where it was declared, in Program::lines.
  Id line = 0;

  /// Whether it is a parameter.
  [[nodiscard]] constexpr bool is_buffer() const { return space == Space::input || space == Space::output; }
};

/// A scalar parameter. It arrives in the low bytes of an 8-byte slot, as `dtype`.
struct ScalarParameter {
  DType dtype = DType::i32;     ///< i32, u32, i64, f32 or f64.
  DType declared = DType::i32;  ///< What the caller's number must fit, or is rounded to.
};

/// A number that is known at launch: a scalar parameter's, or else `constant`.
struct Extent {
  Id scalar = no_id;
  std::int64_t constant = 0;
};

/// How a copy walks through a view. Each operation takes views of one mode.
enum class ViewMode : std::uint8_t {
  box,     ///< A box of `box` elements along each axis.
  im2col,  ///< Of [images, pixel axes..., channels]: `box[0]` pixels in turn, each with `box[rank - 1]` channels.
};

/// The pixels that an im2col copy visits along one axis: from `lower` to the axis's last plus `upper`, by `step`.
struct PixelRange {
  Extent lower = {}, upper = {}, step = {};
};

/// A buffer seen as a strided array that is copied in boxes. Axes run from the outermost; the last one has stride 1.
struct TiledView {
  Id memory = no_id;
  std::int32_t rank = 0;
  std::int32_t swizzle = 0;  ///< That of the workgroup memory on the other side.
  std::int32_t box[max_view_rank] = {};
  Extent sizes[max_view_rank] = {};
  Extent strides[max_view_rank] = {};  ///< In elements.
  ViewMode mode = ViewMode::box;
  PixelRange pixels[max_view_rank - 2] = {};  ///< For im2col: one for each pixel axis.
};

/// How a tile lies in workgroup memory: stored rows are cut into panels of `pitch` columns.
struct TileOperand {
  Id memory = no_id;  ///< no_id for a left operand in registers.
  std::int32_t pitch = 0, panel_stride = 0;
  bool transposed = false;  ///< The operand's rows are the stored columns.

  /// The distance in elements from the operand's first element to that at (row, column).
  [[nodiscard]] constexpr std::int64_t offset(std::int64_t row, std::int64_t column) const {
    const std::int64_t across = transposed ? row : column, down = transposed ? column : row;
    return across / pitch * panel_stride + down * pitch + across % pitch;
  }
};

/// The shape of a tile_multiply: [rows, depth] x [depth, columns], each a multiple of the unit's. The interpreter adds
/// with one fused multiply-add for each k in turn; hardware may add in another fixed order. For a multiply_in_memory
/// the right tile is stored as [depth / interleave, columns * interleave].
struct Product {
  MatrixUnit unit = {};
  std::int32_t rows = 0, columns = 0, depth = 0;
  TileOperand left = {}, right = {};
};

/// A whole kernel. Keep the core's own object: a copy would lose the fields that later releases add.
struct Program {
  std::uint32_t size = sizeof(Program);
  std::uint32_t ir_version = version;
  /// The author's name for it: any text. Printers make their own identifier from it.
  const char* name = "";
  /// In a workgroup.
  std::int32_t threads = 0;
  /// Workgroups in a cluster. A run has a multiple of it.
  std::int32_t cluster = 1;
  /// How many workgroups should fit one compute unit at once, which bounds their registers; 0 leaves it open.
  std::int32_t resident_blocks = 0;
  /// All of its workgroup memory, which should start at a multiple of 1024 bytes.
  std::int64_t shared_bytes = 0;
  /// The most threads that one run may have.
  std::int64_t max_global_threads = INT64_MAX;

  // Instructions stand in the order in which they run, and refer to the other tables by row.
  Table<Instruction> instructions = {};
  Table<Id> operands = {};
  Table<Memory> memories = {};
  Table<ScalarParameter> scalars = {};
  Table<TiledView> views = {};
  Table<Product> products = {};
  Table<SourceLine> lines = {};
  Table<char> text = {};  ///< Messages, each ending in a zero.

  /// Its part of `operands`.
  [[nodiscard]] constexpr Table<Id> operands_of(const Instruction& instruction) const {
    return {operands.rows + instruction.first_operand, instruction.operand_count};
  }
  /// The type of an instruction's result.
  [[nodiscard]] constexpr Type type_of(Id value) const { return instructions[value].type; }
  /// How many buffers a run takes.
  [[nodiscard]] constexpr std::uint32_t buffer_count() const {
    std::uint32_t count = 0;
    for (const Memory& memory : memories) count += memory.is_buffer() ? 1 : 0;
    return count;
  }
  /// Whether any instruction is that operation.
  [[nodiscard]] constexpr bool uses(Op op) const {
    for (const Instruction& instruction : instructions)
      if (instruction.op == op) return true;
    return false;
  }
};

}  // namespace giz::ir

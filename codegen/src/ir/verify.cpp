// The structure of a program: its tables, blocks and scopes.
#include "codegen/src/ir/verify.hpp"

#include "codegen/src/ir/blocks.hpp"
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz::ir {
namespace {

constexpr std::size_t deepest_nesting = 256;
constexpr std::int64_t most_shared_elements = std::int64_t{1} << 40;

bool is_swizzle(int bytes) { return bytes == 0 || bytes == 32 || bytes == 64 || bytes == 128; }

std::uint32_t rows_for(const Program& program, char letter) {
  switch (letter) {
    case 'M': return program.memories.size();
    case 'S': return program.scalars.size();
    case 'W': return program.views.size();
    case 'P': return program.products.size();
    default: return program.text.size();
  }
}

Problem check_extent(const Program& program, const Extent& extent) {
  if (extent.scalar == no_id) return {};
  if (extent.scalar >= program.scalars.size() || !is_integer(program.scalars[extent.scalar].dtype))
    return "a view's sizes and strides must be integers";
  return {};
}

Problem check_tile(const Program& program, const Product& product, bool is_right) {
  const MatrixUnit& unit = product.unit;
  const TileOperand& tile = is_right ? product.right : product.left;
  const DType dtype = is_right ? unit.right_input : unit.input;
  const bool runs_along_k = tile.transposed == is_right;
  const int stored_width = runs_along_k ? product.depth : is_right ? product.columns : product.rows;
  if (tile.memory >= program.memories.size() || program.memories[tile.memory].space != Space::shared)
    return "a tile must lie in workgroup memory";
  const Memory& memory = program.memories[tile.memory];
  // A target with no casts for 8-bit floats gets them as bytes, and one with no narrow types gets halves as words.
  const bool is_carried =
      is_float8(dtype) ? memory.dtype == DType::u8 : size_of(dtype) == 2 && memory.dtype == DType::u32;
  if (memory.dtype != dtype && !is_carried)
    return formatted("the tile holds {}, but the unit multiplies {}", name_of(memory.dtype), name_of(dtype));
  if (!runs_along_k && (is_right ? unit.right : unit.left).is_k_major)
    return "this unit reads only tiles whose stored rows run along K";
  const std::int64_t count = memory.count * size_of(memory.dtype) / size_of(dtype);
  if (tile.pitch > count || tile.panel_stride < 0 || tile.panel_stride > count)
    return "a tile's rows and panels must lie inside its memory";
  const std::int64_t pitch = tile.pitch, pitch_bytes = pitch * size_of(dtype);
  if (pitch_bytes <= 0 || pitch_bytes % 16 != 0)
    return formatted("the tile's rows are {} bytes apart, which is no multiple of 16", pitch_bytes);
  if (memory.swizzle != 0 && pitch_bytes != memory.swizzle) return "a swizzled tile's pitch must be its swizzle";
  if (unit.reads_shared && memory.swizzle == 0) return "this unit reads only tiles in swizzled memory";
  if (stored_width > pitch && tile.panel_stride % (8 * pitch) != 0)
    return "a tile that is wider than its pitch must lie in panels, each a multiple of 8 rows";
  return {};
}

Problem check_memory_product(const Program& program, const Product& product) {
  const MatrixUnit& unit = product.unit;
  if (program.threads != 1) return formatted("it takes a workgroup of one thread, not of {}", program.threads);
  const std::int64_t sums = std::int64_t{product.rows} * product.columns, room = unit.memory_bytes / size_of(unit.sum);
  if (product.rows < 1 || product.columns < 1 || product.rows % unit.rows != 0 || product.columns % unit.columns != 0 ||
      product.columns > unit.max_columns || sums > room || product.depth != unit.depth) {
    return formatted("the product is {}x{}x{}, but the unit takes blocks of {}x{}x{}: one deep, two wide, and {} sums",
                     product.rows, product.columns, product.depth, unit.rows, unit.columns, unit.depth, room);
  }
  for (const auto& [tile, width] :
       {std::pair(product.left, product.depth), std::pair(product.right, product.columns * unit.right.interleave)}) {
    if (tile.memory >= program.memories.size() || program.memories[tile.memory].space != Space::shared)
      return "a tile must lie in workgroup memory";
    const Memory& memory = program.memories[tile.memory];
    // A target with no casts for bf16 gets its bits.
    if (memory.dtype != unit.input && !(unit.input == DType::bf16 && memory.dtype == DType::u16))
      return formatted("the tile holds {}, but the unit multiplies {}", name_of(memory.dtype), name_of(unit.input));
    if (tile.transposed || memory.swizzle != 0 || tile.pitch < width || tile.pitch > memory.count)
      return "this unit reads only plain tiles, whose rows lie inside their memory";
  }
  return {};
}

Problem check_tables(const Program& program) {
  if (program.threads < 1 || program.cluster < 1 || program.resident_blocks < 0)
    return "the sizes of its workgroup and cluster must be positive";
  if (program.shared_bytes < 0) return "the size of its workgroup memory is negative";
  if (!program.text.empty() && program.text[program.text.size() - 1] != '\0') return "its text does not end";
  Id parameter = 0;
  for (const Memory& memory : program.memories) {
    if (Problem problem = check_memory(memory)) return problem;
    if (memory.line >= program.lines.size()) return "a memory has no source line";
    if (memory.is_buffer() && memory.parameter != parameter++) return "its buffers are not numbered in order";
    const std::int64_t bytes = memory.count * (memory.space == Space::barriers ? 8 : size_of(memory.dtype));
    if (!memory.is_buffer() && (memory.offset < 0 || memory.offset > program.shared_bytes - bytes))
      return "a memory lies outside the workgroup's";
  }
  for (const ScalarParameter& scalar : program.scalars)
    if (!dtypes::slots.has(scalar.dtype)) return "a scalar has a dtype that no slot holds";
  for (const TiledView& view : program.views)
    if (Problem problem = check_view(program, view)) return problem;
  for (const Product& product : program.products)
    if (Problem problem = check_product(program, product)) return problem;
  return {};
}

}  // namespace

bool is_usable(const MatrixUnit& unit) {
  const auto takes_tiles = [](const MatrixOperand& operand) {
    return operand.places.shared && operand.interleave == 1;
  };
  const bool is_pair = unit.right_input == unit.input || (is_float8(unit.input) && is_float8(unit.right_input));
  const bool has_plain_operands = is_pair && (is_float(unit.input) || unit.input == DType::i8) &&
                                  unit.scales.depth == 0 && takes_tiles(unit.left) && takes_tiles(unit.right);
  const DType wide = unit.input == DType::i8 ? DType::i32 : unit.input == DType::f64 ? DType::f64 : DType::f32;
  const bool has_plain_sums = unit.sum == wide && unit.sum_places.registers && !unit.hides_layout;
  return has_plain_operands && has_plain_sums && unit.cluster == 1;
}

bool is_memory_unit(const MatrixUnit& unit) {
  constexpr int longest_side = 64, most_sums = 4096;
  const auto is_side = [](int side) { return side >= 4 && side <= longest_side && is_power_of_two(side); };
  const int sums = unit.memory_bytes / 4;
  return (unit.input == DType::bf16 || unit.input == DType::i8) && is_side(unit.rows) && is_side(unit.columns) &&
         sums >= unit.rows * 2 * unit.columns && sums <= most_sums && is_power_of_two(sums) &&
         unit == memory_unit(unit.input, unit.rows, unit.columns, sums);
}

Problem check_memory(const Memory& memory) {
  if (memory.space > Space::barriers) return "no such kind of memory";
  if (!dtypes::stored.has(memory.dtype)) return formatted("devices do not compute in {}", name_of(memory.dtype));
  if (!is_swizzle(memory.swizzle) || (memory.swizzle != 0 && memory.space != Space::shared))
    return "only workgroup memory is swizzled, by 32, 64 or 128 bytes";
  if (memory.is_buffer() && (memory.count != 0 || memory.offset != 0)) return "a buffer has no count and no offset";
  if (!memory.is_buffer() && (memory.count < 1 || memory.count > most_shared_elements))
    return formatted("the count is {}, but must be from 1 to 2^40", memory.count);
  if (memory.space == Space::barriers && (memory.arrivals < 1 || memory.arrivals >= 1 << 20))
    return formatted("a phase takes {} arrivals, but must take from 1 to 2^20 - 1", memory.arrivals);
  return {};
}

Problem check_view(const Program& program, const TiledView& view) {
  if (view.memory >= program.memories.size() || !program.memories[view.memory].is_buffer())
    return "a view must be of a buffer parameter";
  if (view.mode != ViewMode::box) return "no operation takes a view of that mode";
  if (view.rank < 1 || view.rank > max_view_rank)
    return formatted("the rank is {}, but must be from 1 to 5", view.rank);
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.box[axis] < 1 || view.box[axis] > 256)
      return formatted("the box has size {} on axis {}, outside 1 to 256", view.box[axis], axis);
    if (Problem problem = check_extent(program, view.sizes[axis])) return problem;
    if (Problem problem = check_extent(program, view.strides[axis])) return problem;
  }
  const Extent& last_stride = view.strides[view.rank - 1];
  if (last_stride.scalar != no_id || last_stride.constant != 1) return "the last axis must have stride 1";
  const std::int64_t row_bytes = view.box[view.rank - 1] * size_of(program.memories[view.memory].dtype);
  if (row_bytes % 16 != 0) return formatted("a row of the box has {} bytes, which is no multiple of 16", row_bytes);
  if (!is_swizzle(view.swizzle) || (view.swizzle != 0 && row_bytes != view.swizzle))
    return formatted("a row of the box has {} bytes, but the swizzle spans {}", row_bytes, view.swizzle);
  return {};
}

Problem check_product(const Program& program, const Product& product) {
  const MatrixUnit& unit = product.unit;
  if (is_memory_unit(unit)) return check_memory_product(program, product);
  if (!is_usable(unit)) return "no operation drives a matrix unit of that kind";
  const auto in_range = [](int size) { return size >= 1 && size <= 4096; };
  if (!in_range(unit.rows) || !in_range(unit.columns) || !in_range(unit.depth) || !is_power_of_two(unit.threads) ||
      unit.threads > 256 || !is_power_of_two(unit.elements()) || unit.elements() > 16)
    return "the matrix unit has no valid shape";
  if (program.threads % unit.threads != 0)
    return formatted("the unit takes {} threads, which do not divide the workgroup's {}", unit.threads,
                     program.threads);
  if (!in_range(product.rows) || !in_range(product.columns) || !in_range(product.depth) ||
      product.rows % unit.rows != 0 || product.columns % unit.columns != 0 || product.depth % unit.depth != 0) {
    return formatted("the product {}x{}x{} is no multiple of the unit's {}x{}x{}", product.rows, product.columns,
                     product.depth, unit.rows, unit.columns, unit.depth);
  }
  if (product.columns > unit.max_columns)
    return formatted("it has {} columns, but the unit takes at most {}", product.columns, unit.max_columns);
  if (product.left.memory == no_id) {
    if (!unit.chains) return "this unit takes no operand from registers. Store it to workgroup memory first";
  } else if (Problem problem = check_tile(program, product, false)) {
    return problem;
  }
  return check_tile(program, product, true);
}

Problem Verifier::check_operands(const Program& program, const Instruction& instruction) const {
  const OpInfo& info = info_of(instruction.op);
  const std::size_t letters = info.operands.size() - (info.variadic() ? 1 : 0), count = instruction.operand_count;
  if (count < letters || (count > letters && !info.variadic()) ||
      std::uint64_t{instruction.first_operand} + count > program.operands.size())
    return formatted("it has {} operands, but takes {}", count, letters);

  const Table<Id> operands = program.operands_of(instruction);
  for (Id position = 0; position < count; ++position) {
    const Id id = operands[position];
    const bool is_instruction = info.names_instruction(position);
    if (id >= (is_instruction ? scope_of_.size() : rows_for(program, info.letter(position))))
      return formatted("operand {} does not exist", position);
    if (!is_instruction) continue;
    const Instruction& source = program.instructions[id];
    const bool is_variable = source.op == Op::variable;
    if (source.type.elements == 0 || is_variable != (info.letter(position) == 'r'))
      return formatted("operand {} is of the wrong kind", position);
    if (!scope_is_open_[scope_of_[id]]) {
      return formatted("the {} from {} is used outside the branch or loop that made it. {}",
                       is_variable ? "variable" : "value", to_string(program.lines[source.line]),
                       is_variable ? "Make it before that" : "Carry it out in a Variable");
    }
  }
  return {};
}

Problem Verifier::check_place(const Program& program, const Instruction& instruction) const {
  const auto inside = [&](Op opener) {
    return !blocks_.empty() && program.instructions[blocks_.back().opener].op == opener;
  };
  const auto unless = [](bool fits) { return fits ? Problem() : Problem("it does not match the open block"); };
  switch (instruction.op) {
    case Op::if_begin:
    case Op::loop_begin:
    case Op::while_begin:
      if (blocks_.size() < deepest_nesting) return {};
      return formatted("branches and loops are nested more than {} deep", deepest_nesting);
    case Op::if_else: return unless(inside(Op::if_begin) && !blocks_.back().divided);
    case Op::if_end: return unless(inside(Op::if_begin));
    case Op::loop_end: return unless(inside(Op::loop_begin));
    case Op::while_test: return unless(inside(Op::while_begin) && !blocks_.back().divided);
    case Op::while_end: return unless(inside(Op::while_begin) && blocks_.back().divided);
    case Op::await_grid:
      if (may_have_exited_) return "it must stand before any exit";
      if (blocks_.empty() && !awaited_grid_) return {};
      return "it must stand once, outside any branch or loop";
    case Op::break_loop:
    case Op::continue_loop:
      for (const Block& block : blocks_)
        if (opens_loop(program.instructions[block.opener].op)) return {};
      return "it stands in no loop of the kernel. A C++ loop is unrolled on the host: use Builder::loop";
    case Op::barrier_among:
      if (barrier_group_ == 0 || barrier_group_ == instruction.immediate) return {};
      return formatted("it is among {} threads, but an earlier one is among {}", instruction.immediate, barrier_group_);
    default: return {};
  }
}

void Verifier::enter(const Instruction& instruction) {
  const auto new_scope = [&] {
    scope_is_open_.push_back(true);
    return static_cast<Id>(scope_is_open_.size() - 1);
  };
  switch (instruction.op) {
    case Op::if_begin:
    case Op::loop_begin:
    case Op::while_begin: blocks_.push_back({static_cast<Id>(scope_of_.size()), new_scope()}); break;
    case Op::if_else:
      scope_is_open_[blocks_.back().scope] = false;
      blocks_.back().scope = new_scope();
      blocks_.back().divided = true;
      break;
    case Op::while_test: blocks_.back().divided = true; break;
    case Op::if_end:
    case Op::loop_end:
    case Op::while_end:
      scope_is_open_[blocks_.back().scope] = false;
      blocks_.pop_back();
      break;
    case Op::exit: may_have_exited_ = true; break;
    case Op::await_grid: awaited_grid_ = true; break;
    case Op::barrier_among: barrier_group_ = instruction.immediate; break;
    default: break;
  }
  scope_of_.push_back(blocks_.empty() ? 0 : blocks_.back().scope);
}

Problem Verifier::accept(const Program& program) {
  const Instruction& instruction = program.instructions[scope_of_.size()];
  if (Problem problem = check_operands(program, instruction)) return problem;
  if (Problem problem = check_types(program, instruction)) return problem;
  if (Problem problem = check_place(program, instruction)) return problem;
  enter(instruction);
  return {};
}

std::optional<Id> Verifier::open_block() const {
  return blocks_.empty() ? std::nullopt : std::optional(blocks_.back().opener);
}

void verify(const Program& program) {
  if (const Problem problem = check_tables(program)) throw_usage("kernel `{}`: {}", program.name, *problem);
  const auto refuse = [&](const Instruction& instruction, std::string_view problem) {
    throw_usage("{}: kernel `{}`: {}: {}", to_string(program.lines[instruction.line]), program.name,
                info_of(instruction.op).name, problem);
  };
  Verifier verifier;
  for (const Instruction& instruction : program.instructions) {
    if (static_cast<std::size_t>(instruction.op) >= std::size(op_table) || instruction.line >= program.lines.size())
      throw_usage("kernel `{}`: an instruction has no known operation or no source line", program.name);
    if (const Problem problem = verifier.accept(program)) refuse(instruction, *problem);
  }
  if (const std::optional<Id> opener = verifier.open_block()) refuse(program.instructions[*opener], "it never ends");
}

}  // namespace giz::ir

// A program as text for people.
#include "codegen/src/ir/blocks.hpp"
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::ir {
namespace {

std::string to_string(const Extent& extent) {
  return extent.scalar == no_id ? formatted("{}", extent.constant) : formatted("S{}", extent.scalar);
}

std::string to_string(const TileOperand& tile) {
  if (tile.memory == no_id) return "registers";
  return formatted("M{} pitch {} panels {}{}", tile.memory, tile.pitch, tile.panel_stride,
                   tile.transposed ? " transposed" : "");
}

void list_tables(std::string& out, const Program& program) {
  constexpr std::string_view spaces[] = {"input", "output", "shared", "barriers"};
  for (Id row = 0; row < program.memories.size(); ++row) {
    const Memory& memory = program.memories[row];
    append_formatted(out, "  M{} = {}{} {}", row, memory.early ? "early " : "",
                     spaces[static_cast<std::size_t>(memory.space)], name_of(memory.dtype));
    if (!memory.is_buffer()) append_formatted(out, "[{}] at {}", memory.count, memory.offset);
    if (memory.swizzle != 0) append_formatted(out, " swizzle {}", memory.swizzle);
    if (memory.arrivals != 0) append_formatted(out, " arrivals {}", memory.arrivals);
    out += '\n';
  }
  for (Id row = 0; row < program.scalars.size(); ++row)
    append_formatted(out, "  S{} = scalar {}\n", row, name_of(program.scalars[row].declared));
  for (Id row = 0; row < program.views.size(); ++row) {
    const TiledView& view = program.views[row];
    append_formatted(out, "  W{} = view of M{} swizzle {}", row, view.memory, view.swizzle);
    for (int axis = 0; axis < view.rank; ++axis) {
      append_formatted(out, " (size {} stride {} box {})", to_string(view.sizes[axis]), to_string(view.strides[axis]),
                       view.box[axis]);
    }
    out += '\n';
  }
  for (Id row = 0; row < program.products.size(); ++row) {
    const Product& product = program.products[row];
    append_formatted(out, "  P{} = {}x{}x{} {} by {} threads, left {}, right {}\n", row, product.rows, product.columns,
                     product.depth, name_of(product.unit.input), product.unit.threads, to_string(product.left),
                     to_string(product.right));
  }
}

void list_instruction(std::string& out, const Program& program, Id id) {
  const Instruction& instruction = program.instructions[id];
  const OpInfo& info = info_of(instruction.op);
  if (instruction.type.elements != 0) append_formatted(out, "%{}: {} = ", id, to_string(instruction.type));
  out += info.name;
  const Table<Id> operands = program.operands_of(instruction);
  for (Id position = 0; position < operands.size(); ++position)
    append_formatted(out, " {}{}", info.names_instruction(position) ? '%' : info.letter(position), operands[position]);
  if (instruction.op == Op::constant)
    append_formatted(out, " {:#x}", static_cast<std::uint64_t>(instruction.immediate));
  else if (instruction.immediate != 0 || instruction.op == Op::extract)
    append_formatted(out, " #{}", instruction.immediate);
  out += '\n';
}

}  // namespace

std::string to_string(Type type) {
  if (type.elements == 0) return "nothing";
  return type.elements == 1 ? std::string(name_of(type.dtype)) : formatted("{}x{}", name_of(type.dtype), type.elements);
}

std::string to_string(const SourceLine& line) { return formatted("{}:{}", line.file, line.line); }

std::string entry_name(const Program& program) { return "giz_" + to_identifier(program.name); }

std::string listing(const Program& program) {
  std::string out = formatted("kernel {}, {} threads", entry_name(program), program.threads);
  if (program.cluster > 1) append_formatted(out, ", clusters of {}", program.cluster);
  out += '\n';
  list_tables(out, program);
  std::size_t depth = 1;
  for (Id id = 0; id < program.instructions.size(); ++id) {
    const Op op = program.instructions[id].op;
    if (closes_block(op)) --depth;
    out.append(2 * (op == Op::if_else ? depth - 1 : depth), ' ');
    list_instruction(out, program, id);
    if (opens_block(op)) ++depth;
  }
  return out;
}

}  // namespace giz::ir

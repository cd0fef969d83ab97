// A program as text for people, and as bytes for cache keys.
#include <type_traits>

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

/// Writes fields one by one, so that a struct's padding never gets in.
class Fields {
 public:
  template <class... T>
  void add(const T&... fields) {
    (add_one(fields), ...);
  }
  [[nodiscard]] std::string take() { return std::move(bytes_); }

 private:
  template <class T>
    requires std::has_unique_object_representations_v<T>
  void add_one(const T& field) {
    bytes_.append(reinterpret_cast<const char*>(&field), sizeof field);
  }
  template <class T>
  void add_one(const Table<T>& table) {
    add(table.size());
    for (const T& row : table) add(row);
  }
  void add_one(std::string_view text) { add(Table<char>{text.data(), static_cast<std::uint32_t>(text.size())}); }
  void add_one(const Instruction& row) {
    add(row.op, row.type.dtype, row.type.elements, row.operand_count, row.immediate);
  }
  void add_one(const Memory& row) {
    add(row.space, row.dtype, row.early, row.swizzle, row.arrivals, row.count, row.offset, row.parameter);
  }
  void add_one(const Extent& extent) { add(extent.scalar, extent.constant); }
  void add_one(const TiledView& row) {
    add(row.memory, row.rank, row.swizzle);
    for (int axis = 0; axis < row.rank; ++axis) add(row.box[axis], row.sizes[axis], row.strides[axis]);
  }
  void add_one(const TileOperand& tile) { add(tile.memory, tile.pitch, tile.panel_stride, tile.transposed); }
  void add_one(const Product& row) { add(row.unit, row.rows, row.columns, row.depth, row.left, row.right); }

  std::string bytes_;
};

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
    const bool opens = op == Op::if_begin || op == Op::loop_begin || op == Op::while_begin;
    const bool closes = op == Op::if_end || op == Op::loop_end || op == Op::while_end;
    depth -= closes ? 1 : 0;
    out.append(2 * (op == Op::if_else ? depth - 1 : depth), ' ');
    list_instruction(out, program, id);
    depth += opens ? 1 : 0;
  }
  return out;
}

std::string fingerprint(const Program& program) {
  Fields fields;
  fields.add(program.ir_version, std::string_view(program.name), program.threads, program.cluster,
             program.resident_blocks, program.shared_bytes, program.max_global_threads);
  fields.add(program.instructions, program.operands, program.memories, program.scalars, program.views, program.products,
             program.text);
  return fields.take();
}

std::string fingerprint(const TargetInfo& target) {
  Fields fields;
  fields.add(std::string_view(target.arch), target.ops, target.subgroup_size, target.vector_bytes,
             target.vector_registers, target.has_i64, target.has_f16, target.has_bf16, target.has_narrow_types,
             target.converts_f16_pairs,
             Table<MatrixUnit>{target.matrix_units, static_cast<std::uint32_t>(target.matrix_unit_count)});
  return fields.take();
}

}  // namespace giz::ir

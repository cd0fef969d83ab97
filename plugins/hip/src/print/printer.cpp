// A kernel's frame, variables and control flow, and which part prints each operation.
#include "plugins/hip/src/print/printer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/llvm/elementwise.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "plugins/common/src/hash.hpp"
#include "plugins/hip/src/kernel_abi.hpp"
#include "plugins/hip/src/print/emitter.hpp"

namespace giz::hip {
namespace print {
namespace {

using ir::Op;
using llvm_ir::Label;

class KernelPrinter {
 public:
  KernelPrinter(const ir::Program& program, const Architecture& chip) : program_(program), out_(program, chip) {}

  [[nodiscard]] std::string print() {
    print_prologue();
    for (ir::Id id = 0; id < program_.instructions.size(); ++id) out_.define(print(id));
    out_.emit("ret void");

    std::string text;
    if (out_.has_zeros())
      text = formatted("{} = internal addrspace(1) constant [{} x i8] zeroinitializer, align 16\n", out_.zeros().name,
                       zero_bytes);
    if (program_.shared_bytes > 0)
      append_formatted(text, "{} = internal addrspace(3) global [{} x i8] undef, align 16\n", lds_name,
                       program_.shared_bytes);
    return formatted("{}{}\n{}\nattributes #0 = {{ {} }}\n", text, out_.declarations(), out_.function(heading()),
                     attributes());
  }

 private:
  struct Block {
    const ir::Instruction* opener;
    /// Where a loop starts again, or where a branch goes on when it is not taken.
    Label other, end;
    Value counter = {};
  };

  [[nodiscard]] Value scalar_parameter(ir::Id row) const {
    return {{program_.scalars[row].dtype}, formatted("%scalar{}", row)};
  }

  [[nodiscard]] std::string heading() const {
    std::vector<std::string> parameters;
    parameters.reserve(program_.buffer_count() + program_.scalars.size() + 1);
    for (ir::Id row = 0; row < program_.buffer_count(); ++row) parameters.push_back(buffer_parameter(row).typed());
    for (ir::Id row = 0; row < program_.scalars.size(); ++row) parameters.push_back(scalar_parameter(row).typed());
    parameters.push_back(block_count_.typed());
    return formatted("define amdgpu_kernel void @{}({}) #0", ir::entry_name(program_), joined(parameters));
  }

  [[nodiscard]] std::string attributes() const {
    std::string text =
        formatted(R"(convergent nounwind "denormal-fp-math-f32"="ieee,ieee" "amdgpu-flat-work-group-size"="{0},{0}")",
                  program_.threads);
    if (out_.chip().generation >= 11) text += without_true16;
    // The waves of a compute unit share four register files. More than this many on each is beyond some chips.
    constexpr std::int64_t register_files = 4, most_waves = 8;
    const std::int64_t waves =
        std::int64_t{program_.resident_blocks} * ceil_div(program_.threads, out_.chip().wave_size);
    if (waves > register_files)
      append_formatted(text, R"( "amdgpu-waves-per-eu"="{}")", std::min(ceil_div(waves, register_files), most_waves));
    return text;
  }

  void print_prologue() {
    const Value row_start = out_.binary("mul", out_.amdgcn(intrinsics::block_y, i32), blocks_in_row);
    block_ = out_.binary("add", row_start, out_.amdgcn(intrinsics::block_x, i32));
    const Label body = out_.label("body"), surplus = out_.label("surplus");
    out_.branch(out_.compare("ult", block_, block_count_), body, surplus);
    out_.begin(surplus);
    out_.emit("ret void");
    out_.begin(body);
  }

  Value print(ir::Id id) {
    const ir::Instruction& instruction = program_.instructions[id];
    const ir::Table<ir::Id> in = program_.operands_of(instruction);
    const Type type = llvm_ir::type_of(instruction.type);
    const std::int64_t number = instruction.immediate;
    const auto operand = [&](std::size_t position) -> const Value& { return out_.value(in[position]); };
    if (llvm_ir::elementwise_ops.has(instruction.op)) return print_arithmetic(out_, instruction);
    // clang-format off
    switch (instruction.op) {
      case Op::constant: return llvm_ir::constant(type, number);
      case Op::scalar: return read_scalar(in[0], type, number);
      case Op::thread: return out_.thread();
      case Op::block: return block_;
      case Op::blocks: return block_count_;
      case Op::shuffle: return out_.from_lane(operand(0), operand(1));
      case Op::shuffle_xor: return out_.from_lane(operand(0), out_.binary("xor", out_.thread(), number));
      case Op::barrier: print_barrier(); return {};

      case Op::bitcast: return out_.bitcast(operand(0), type);
      case Op::splat: return out_.splat(operand(0), type.count);
      case Op::pack: return pack(in);
      case Op::extract: return out_.extract(operand(0), constant_i32(number));
      case Op::variable: declare(id, type); assign(id, operand(0)); return {};
      case Op::get: return read(in[0]);
      case Op::set:
        if (needs_settling(instruction)) out_.settle(operand(1));
        assign(in[0], operand(1));
        return {};

      case Op::fast_exp2: case Op::fast_log2: case Op::fast_reciprocal: case Op::fast_rsqrt:
        return print_arithmetic(out_, instruction);
      case Op::load: case Op::load_if: case Op::store: case Op::store_if: case Op::atomic_add: case Op::atomic_min:
      case Op::atomic_max: case Op::atomic_exchange: case Op::compare_exchange:
        return print_memory_access(out_, instruction);
      case Op::if_begin: case Op::loop_begin: case Op::while_begin: return open_block(instruction);
      case Op::if_else: case Op::while_test: divide_block(instruction); return {};
      case Op::if_end: case Op::loop_end: case Op::while_end: close_block(); return {};

      case Op::tile_multiply: print_product(out_, instruction); return {};
      case Op::await_multiplies: return {};  // The compiler waits where a result is used.
      default: break;
    }
    // clang-format on
    throw_error(GpuError::Kind::compile, "it uses `{}`, which {} lacks", ir::info_of(instruction.op).name,
                out_.chip().name);
  }

  /// Whether this `set` ends a chain of multiply-adds, and the branch of a load comes next.
  [[nodiscard]] bool needs_settling(const ir::Instruction& set) const {
    const ir::Instruction& sum = program_.instructions[program_.operands_of(set)[1]];
    if (sum.op != Op::fma || sum.type.elements != 1) return false;
    const auto* const branch = std::find_if(&set, program_.instructions.end(), [](const ir::Instruction& later) {
      return later.op == Op::load_if || ir::info_of(later.op).effect == ir::Effect::control;
    });
    return branch != program_.instructions.end() && branch->op == Op::load_if;
  }

  Value read_scalar(ir::Id row, Type type, std::int64_t byte) {
    Value slot = scalar_parameter(row);
    if (slot.type.element_bits() > type.element_bits())
      slot = out_.resize(out_.binary("lshr", slot, 8 * byte), DType::u32);
    return out_.bitcast(slot, type);
  }

  Value pack(ir::Table<ir::Id> operands) {
    std::vector<Value> elements;
    for (const ir::Id element : operands) elements.push_back(out_.value(element));
    return out_.concatenate(elements);
  }

  /// The barrier alone orders no access.
  void print_barrier() {
    out_.emit(R"(fence syncscope("workgroup") release)");
    out_.amdgcn(intrinsics::barrier, std::nullopt);
    out_.emit(R"(fence syncscope("workgroup") acquire)");
  }

  void declare(ir::Id id, Type type) {
    Variable& variable = out_.variable(id) = plan_variable(out_, id);
    for (int first = 0; first < type.count; first += variable.piece.count)
      variable.addresses.push_back(out_.allocate(variable.piece, private_pointer));
  }

  /// Takes the vector as matrices of that shape, and transposes each.
  Value turned_over(const Value& vector, int rows, int columns) {
    if (rows == 1 || columns == 1) return vector;
    std::vector<int> positions;
    for (int first = 0; first < vector.type.count; first += rows * columns)
      for (int at = 0; at < rows * columns; ++at) positions.push_back(first + at % rows * columns + at / rows);
    return out_.shuffle(vector, positions);
  }

  Value scaled(const Value& value, float factor) {
    if (factor == 1) return value;
    return out_.binary("fmul", value, llvm_ir::constant(value.type, std::bit_cast<std::uint32_t>(factor)));
  }

  void assign(ir::Id id, const Value& value) {
    const Variable& variable = out_.variable(id);
    const Value stored = turned_over(scaled(value, variable.scale), variable.piece.count, variable.interleaved);
    for (int piece = 0; const Value& address : variable.addresses)
      out_.store(out_.slice(stored, piece++ * variable.piece.count, variable.piece.count), address);
  }

  Value read(ir::Id id) {
    const Variable& variable = out_.variable(id);
    std::vector<Value> pieces;
    pieces.reserve(variable.addresses.size());
    for (const Value& address : variable.addresses) pieces.push_back(out_.load(variable.piece, address));
    const Value stored = turned_over(out_.concatenate(pieces), variable.interleaved, variable.piece.count);
    return scaled(stored, 1 / variable.scale);
  }

  void go_on_if(const Value& condition, const Label& otherwise) {
    const Label next = out_.label("then");
    out_.branch(condition, next, otherwise);
    out_.begin(next);
  }

  Value open_block(const ir::Instruction& opener) {
    const ir::Table<ir::Id> in = program_.operands_of(opener);
    const bool is_branch = opener.op == Op::if_begin;
    Block& block = blocks_.emplace_back(Block{&opener, out_.label(is_branch ? "else" : "loop"), out_.label("end")});
    if (is_branch) {
      go_on_if(out_.value(in[0]), block.other);
      return {};
    }
    if (opener.op == Op::while_begin) {
      out_.continue_at(block.other);
      return {};
    }
    const Type type = llvm_ir::type_of(opener.type);
    block.counter = out_.allocate(type, private_pointer);
    out_.store(out_.value(in[0]), block.counter);
    out_.continue_at(block.other);
    Value counter = out_.load(type, block.counter);
    go_on_if(llvm_ir::elementwise(out_, Op::less, DType::boolean, {counter, out_.value(in[1])}), block.end);
    return counter;
  }

  void divide_block(const ir::Instruction& instruction) {
    Block& block = blocks_.back();
    if (instruction.op == Op::while_test) return go_on_if(out_.value(program_.operands_of(instruction)[0]), block.end);
    out_.jump(block.end);
    out_.begin(std::exchange(block.other, block.end));
  }

  void close_block() {
    const Block block = std::move(blocks_.back());
    blocks_.pop_back();
    if (block.opener->op == Op::if_begin) return out_.continue_at(block.other);
    if (block.opener->op == Op::loop_begin) {
      const Value& step = out_.value(program_.operands_of(*block.opener)[2]);
      out_.store(out_.binary("add", out_.load(step.type, block.counter), step), block.counter);
    }
    out_.jump(block.other);
    out_.begin(block.end);
  }

  const ir::Program& program_;
  Emitter out_;
  const Value block_count_ = {i32, "%blocks"};
  Value block_;
  std::vector<Block> blocks_;
};

}  // namespace
}  // namespace print

namespace {

/// The stamp ends up in the code object's .comment section, and so ties that to its source.
std::string heading_for(std::string_view body, const Architecture& chip) {
  return formatted("target triple = \"amdgcn-amd-amdhsa\"\n!llvm.ident = !{{!0}}\n!0 = !{{!\"gizgpu {} {:016x}\"}}\n\n",
                   chip.name, hash_of(body));
}

}  // namespace

std::string print_program(const ir::Program& program, const Architecture& chip) {
  const std::string body = print::KernelPrinter(program, chip).print();
  return heading_for(body, chip) + body;
}

bool was_printed_for(std::string_view source, const Architecture& chip) {
  const std::size_t length = heading_for("", chip).size();
  return source.size() > length && source.starts_with(heading_for(source.substr(length), chip));
}

}  // namespace giz::hip

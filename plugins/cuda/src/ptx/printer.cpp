// A kernel's frame and control flow, and which part prints each operation.
#include "plugins/cuda/src/ptx/printer.hpp"

#include <algorithm>

#include "codegen/src/ir/blocks.hpp"
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/fail.hpp"
#include "plugins/cuda/src/ptx/emitter.hpp"

namespace giz::cuda {
namespace ptx {
namespace {

using ir::Op;

class KernelPrinter {
 public:
  KernelPrinter(const ir::Program& program, const Dialect& dialect) : program_(program), out_(program, dialect) {}

  [[nodiscard]] std::string print() {
    print_prologue();
    for (const ir::Instruction& instruction : program_.instructions) out_.define(print(instruction));
    out_.emit("ret;");
    return formatted("{}{{\n{}}}\n", heading(), out_.body());
  }

 private:
  struct Block {
    const ir::Instruction* opener;
    std::string start, end;
    Register counter = {};
    /// The end of a pass, if anything jumps there.
    std::string pass_end = {};
  };

  [[nodiscard]] std::string heading() const {
    std::vector<std::string> parameters;
    parameters.reserve(program_.buffer_count() + program_.scalars.size() + program_.views.size());
    for (ir::Id row = 0; row < program_.buffer_count(); ++row) parameters.push_back(formatted(".u64 buffer{}", row));
    for (ir::Id row = 0; row < program_.scalars.size(); ++row)
      parameters.push_back(formatted(".{} scalar{}", register_type(program_.scalars[row].dtype), row));
    for (ir::Id row = 0; row < program_.views.size(); ++row)
      parameters.push_back(formatted(".align 64 .b8 map{}[128]", row));

    const Dialect& dialect = out_.dialect();
    std::string text = formatted(".version {}.{}\n.target sm_{}{}\n.address_size 64\n\n", dialect.ptx_version / 10,
                                 dialect.ptx_version % 10, dialect.capability, dialect.chip_specific ? "a" : "");
    if (program_.shared_bytes > 0) text += ".extern .shared .align 1024 .b8 workgroup_memory[];\n\n";
    append_formatted(text, ".visible .entry {}({}{})\n.maxntid {}\n", ir::entry_name(program_),
                     parameters.empty() ? "" : "\n  .param ", joined(parameters, ",\n  .param "), program_.threads);
    // A register budget needs a known number of registers at the start, which this gives.
    if (program_.resident_blocks > 0 || program_.uses(Op::set_registers))
      append_formatted(text, ".minnctapersm {}\n", std::max(program_.resident_blocks, 1));
    if (program_.cluster > 1) append_formatted(text, ".reqnctapercluster {}\n", program_.cluster);
    return text;
  }

  void print_prologue() {
    out_.emit(".reg .b32 {}, {};", shared_base, subgroup_index);
    out_.emit(".reg .b64 %buffer<{}>, %map<{}>;", program_.buffer_count() + 1, program_.views.size() + 1);
    if (program_.shared_bytes > 0) out_.emit("mov.u32 {}, workgroup_memory;", shared_base);
    for (const ir::Memory& memory : program_.memories) {
      if (!memory.is_buffer()) continue;
      out_.emit("ld.param.u64 {}, [buffer{}];", buffer_address(memory), memory.parameter);
      out_.emit("cvta.to.global.u64 {0}, {0};", buffer_address(memory));
    }
    for (ir::Id view = 0; view < program_.views.size(); ++view) {
      out_.emit("mov.b64 {}, map{};", map_address(view), view);
      out_.emit("cvta.param.u64 {0}, {0};", map_address(view));
    }
    if (program_.uses(Op::subgroup) || program_.uses(Op::barrier_among)) {
      // The shuffle changes nothing, but lets the assembler see that the whole subgroup has one value.
      const Register index = out_.word("shr.u32", out_.word("mov.u32", "%tid.x"), 5);
      out_.emit("shfl.sync.idx.b32 {}, {}, 0, 31, -1;", subgroup_index, index);
    }
    print_async_prologue(out_);
  }

  Registers print(const ir::Instruction& instruction) {
    const ir::Table<ir::Id> in = program_.operands_of(instruction);
    const DType dtype = instruction.type.dtype;
    const std::int64_t number = instruction.immediate;
    // clang-format off
    switch (instruction.op) {
      case Op::constant: return {read("mov", dtype, formatted("{:#x}", static_cast<std::uint64_t>(number)))};
      case Op::scalar: return {read("ld.param", dtype, formatted("[scalar{}+{}]", in[0], number))};
      case Op::thread: return {out_.word("mov.u32", "%tid.x")};
      case Op::block: return {out_.word("mov.u32", "%ctaid.x")};
      case Op::blocks: return {out_.word("mov.u32", "%nctaid.x")};
      case Op::lane: return {out_.word("and.b32", out_.word("mov.u32", "%tid.x"), 31)};
      case Op::subgroup: return {Register(subgroup_index)};
      case Op::shuffle: return {out_.word("shfl.sync.idx.b32", out_.single(in[0]), out_.single(in[1]), 31, -1)};
      case Op::shuffle_xor: return {out_.word("shfl.sync.bfly.b32", out_.single(in[0]), number % 32, 31, -1)};
      case Op::ballot: return {out_.word("vote.sync.ballot.b32", out_.single(in[0]), -1)};
      case Op::break_loop: case Op::continue_loop: print_jump(instruction.op); return {};
      case Op::exit: out_.emit("ret;"); return {};
      case Op::variable: return out_.copy(held_as(dtype), to_hold(in[0]));
      case Op::get: return read_variable(in[0]);
      case Op::set: assign(in[0], in[1]); return {};

      case Op::add: case Op::sub: case Op::mul: case Op::div: case Op::rem: case Op::mul_high: case Op::min: case Op::max:
      case Op::neg: case Op::abs: case Op::fma: case Op::sqrt: case Op::floor: case Op::ceil: case Op::trunc:
      case Op::round: case Op::fast_exp2: case Op::fast_log2: case Op::fast_reciprocal: case Op::fast_rsqrt:
      case Op::fast_tanh: case Op::bit_and: case Op::bit_or: case Op::bit_xor: case Op::bit_not: case Op::shift_left:
      case Op::shift_right: case Op::leading_zeros: case Op::popcount: case Op::equal: case Op::not_equal:
      case Op::less: case Op::less_equal: case Op::fast_fma: case Op::permute_bytes: case Op::dot_bytes:
        return print_arithmetic(out_, instruction);
      case Op::select: case Op::cast: case Op::bitcast: case Op::splat: case Op::pack: case Op::extract:
        return print_rearrangement(out_, instruction);
      case Op::load: case Op::load_if: case Op::store: case Op::store_if: case Op::prefetch: case Op::atomic_add:
      case Op::atomic_min: case Op::atomic_max: case Op::atomic_exchange: case Op::compare_exchange: case Op::copy_async:
        return print_memory_access(out_, instruction);
      case Op::if_begin: case Op::if_else: case Op::if_end: case Op::loop_begin: case Op::loop_end:
      case Op::while_begin: case Op::while_test: case Op::while_end:
        return print_control(instruction);
      case Op::tile_multiply: case Op::await_multiplies:
        print_product(out_, instruction); return {};
      case Op::barrier_among: case Op::arrive: case Op::arrive_expecting: case Op::arrive_at: case Op::await_phase:
      case Op::tensor_load: case Op::tensor_store: case Op::await_tensor_stores: case Op::cluster_barrier:
      case Op::set_registers:
        print_async(out_, instruction); return {};

      case Op::barrier: out_.emit("bar.sync 0;"); return {};
      case Op::commit_copies: out_.emit("cp.async.commit_group;"); return {};
      case Op::await_copies: out_.emit("cp.async.wait_group {};", number); return {};
      case Op::publish_shared: out_.emit("fence.proxy.async.shared::cta;"); return {};
      case Op::await_grid: print_await_grid(); return {};

      case Op::subgroup_sum: case Op::subgroup_min: case Op::subgroup_max: case Op::require: case Op::block_along:
      case Op::blocks_along: case Op::subgroup_scan: case Op::workgroup_sum: case Op::workgroup_min:
      case Op::workgroup_max: case Op::print: case Op::multiply_in_memory: break;
    }
    // clang-format on
    throw_usage("the PTX printer was handed `{}`, which its targets do not list", ir::info_of(instruction.op).name);
  }

  Register read(std::string_view instruction, DType dtype, const std::string& source) {
    return out_.compute(dtype, formatted("{}.{}", instruction, register_type(dtype)), source);
  }

  /// A boolean variable lies in words: ptxas 13.0 may move a use of a predicate's copy past its next assignment.
  static DType held_as(DType dtype) { return dtype == DType::boolean ? DType::u32 : dtype; }

  Registers to_hold(ir::Id value) {
    Registers held = out_.registers(value);
    if (program_.type_of(value).dtype == DType::boolean)
      for (Register& element : held) element = out_.word("selp.b32", 1, 0, element);
    return held;
  }

  Registers read_variable(ir::Id variable) {
    const DType dtype = program_.type_of(variable).dtype;
    Registers value = out_.copy(held_as(dtype), out_.registers(variable));
    if (dtype == DType::boolean)
      for (Register& element : value) element = out_.test("setp.ne.u32", element, 0);
    return value;
  }

  void assign(ir::Id variable, ir::Id value) {
    const std::string_view type = register_type(held_as(program_.type_of(value).dtype));
    const Registers held = to_hold(value);
    for (std::size_t at = 0; at < held.size(); ++at)
      out_.emit("mov.{} {}, {};", type, out_.registers(variable)[at], held[at]);
  }

  /// The next kernel is let in only after the wait, so that it never overlaps the one before this.
  void print_await_grid() {
    out_.emit("griddepcontrol.wait;");
    out_.emit("griddepcontrol.launch_dependents;");
  }

  Register counter_is_below_end(const Block& loop) {
    const ir::Id end = program_.operands_of(*loop.opener)[1];
    return out_.test(formatted("setp.lt.{}", number_type(loop.opener->type.dtype)), loop.counter, out_.single(end));
  }

  void print_jump(Op op) {
    Block& loop = *std::find_if(blocks_.rbegin(), blocks_.rend(),
                                [](const Block& block) { return ir::opens_loop(block.opener->op); });
    if (op == Op::continue_loop && loop.pass_end.empty()) loop.pass_end = out_.fresh_label();
    out_.emit("bra {};", op == Op::break_loop ? loop.end : loop.pass_end);
  }

  Registers print_control(const ir::Instruction& instruction) {
    const Op op = instruction.op;
    const ir::Table<ir::Id> in = program_.operands_of(instruction);
    if (ir::opens_block(op)) blocks_.push_back({&instruction, out_.fresh_label(), out_.fresh_label()});
    Block& block = blocks_.back();
    if (ir::closes_loop(op) && !block.pass_end.empty()) out_.place_label(block.pass_end);
    switch (op) {
      case Op::if_begin:
      case Op::while_test: out_.emit("@!{} bra {};", out_.single(in[0]), block.end); return {};
      case Op::if_else:
        std::swap(block.start, block.end);
        out_.emit("bra {};", block.end);
        out_.place_label(block.start);
        return {};
      case Op::while_begin: out_.place_label(block.start); return {};
      case Op::loop_begin:
        block.counter = out_.copy(instruction.type.dtype, out_.registers(in[0]))[0];
        out_.emit("@!{} bra {};", counter_is_below_end(block), block.end);
        out_.place_label(block.start);
        return {block.counter};
      case Op::loop_end:
        out_.emit("add.{0} {1}, {1}, {2};", number_type(block.opener->type.dtype), block.counter,
                  out_.single(program_.operands_of(*block.opener)[2]));
        out_.emit("@{} bra {};", counter_is_below_end(block), block.start);
        break;
      case Op::while_end: out_.emit("bra {};", block.start); break;
      default: break;
    }
    out_.place_label(block.end);
    blocks_.pop_back();
    return {};
  }

  const ir::Program& program_;
  Emitter out_;
  std::vector<Block> blocks_;
};

}  // namespace
}  // namespace ptx

std::string print_ptx(const ir::Program& program, const ir::TargetInfo& target) {
  const std::optional<Dialect> dialect = dialect_of(target.arch);
  if (!dialect) throw_unavailable("there is no PTX for the architecture `{}`", target.arch);
  return ptx::KernelPrinter(program, *dialect).print();
}

}  // namespace giz::cuda

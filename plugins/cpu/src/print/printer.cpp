// Printing a kernel's function. It has this shape, where a phase is the code between two barriers:
//
//   for each workgroup:
//     phase = 0
//     repeat:
//       for each subgroup: resume at `phase`, and run to the next barrier or to the end
//       phase = the barrier that they reached
#include "plugins/cpu/src/print/printer.hpp"

#include "codegen/src/llvm/elementwise.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"
#include "plugins/cpu/src/print/byte_dots.hpp"
#include "plugins/cpu/src/print/computation.hpp"
#include "plugins/cpu/src/print/control_flow.hpp"
#include "plugins/cpu/src/print/memory_access.hpp"
#include "plugins/cpu/src/print/memory_products.hpp"

namespace giz::cpu {
namespace {

using ir::Id;
using ir::Op;
using llvm_ir::constant_i32;
using llvm_ir::Label;
using llvm_ir::pointer_type;

constexpr Type i32 = {DType::i32}, i64 = {DType::i64};

class KernelPrinter {
 public:
  KernelPrinter(const ir::Program& program, const Architecture& architecture)
      : program_(program),
        architecture_(architecture),
        symbols_(program),
        subgroups_(ceil_div(program.threads, subgroup_size)),
        subgroup_(program, out_),
        computation_(subgroup_),
        dots_(subgroup_, architecture),
        control_(subgroup_),
        memory_(subgroup_, architecture, memory_addresses()),
        products_(subgroup_, architecture, memory_) {}

  std::string print() {
    define_parameters();
    products_.begin_kernel();
    count("workgroup", {i32, "%first"}, {i32, "%end"}, [&](const Value& block) { print_workgroup(block); });
    products_.end_kernel();
    out_.emit("ret void");

    // macOS wants a valid frame record at all times.
    const bool is_arm = architecture_.instruction_set == InstructionSet::arm;
    const std::string_view frame_pointer = is_arm ? R"( "frame-pointer"="all")" : "";
    // The frames' size is only known now, so the code above reads it from a constant, which LLVM folds.
    const std::string header = formatted(
        "define void @{}(ptr noalias %arguments, ptr noalias %shared, ptr noalias %frames, i32 %first, i32 %end) "
        "nounwind \"no-builtins\"{}",
        symbols_.entry, frame_pointer);
    return formatted("{}{}, {} threads a workgroup.\n@{} = dso_local constant i64 {}\n\n{}\n{}", source_heading,
                     architecture_.name, program_.threads, symbols_.frame_bytes, subgroups_ * subgroup_.frame_bytes(),
                     out_.function(header), out_.declarations());
  }

 private:
  Value argument(Type type, std::int64_t slot, std::int64_t byte = 0) {
    return out_.load(type, out_.offset({pointer_type, "%arguments"}, DType::u8, constant_i32(8 * slot + byte)));
  }

  std::vector<Value> memory_addresses() {
    std::vector<Value> addresses;
    for (const ir::Memory& memory : program_.memories)
      addresses.push_back(memory.is_buffer()
                              ? argument(pointer_type, 1 + memory.parameter)
                              : out_.offset({pointer_type, "%shared"}, DType::u8, constant_i32(memory.offset)));
    return addresses;
  }

  // Gives every instruction of that operation its value.
  template <class F>
  void define_all(Op op, F value_of) {
    for (Id id = 0; id < program_.instructions.size(); ++id)
      if (program_.instructions[id].op == op) subgroup_.define_at_entry(id, value_of(program_.instructions[id]));
  }

  void define_parameters() {
    define_all(Op::constant, [](const ir::Instruction& constant) {
      return llvm_ir::constant(llvm_ir::type_of(constant.type), constant.immediate);
    });
    define_all(Op::scalar, [&](const ir::Instruction& scalar) {
      const std::int64_t slot = 1 + program_.buffer_count() + program_.operands_of(scalar)[0];
      return argument(llvm_ir::type_of(scalar.type), slot, scalar.immediate);
    });
    define_all(Op::blocks, [&](const ir::Instruction&) { return argument(i32, 0); });
    define_all(Op::lane, [](const ir::Instruction&) { return constant_i32(0); });
  }

  // A loop that runs at least once.
  template <class F>
  void count(std::string_view name, const Value& first, const Value& end, F body) {
    const Cell counter = subgroup_.make_cell({first}, false);
    const Label head = out_.label(name), done = out_.label("done");
    out_.continue_at(head);
    const Value current = subgroup_.load(counter)[0];
    body(current);
    const Value next = out_.binary("add nuw nsw", current, 1);
    subgroup_.store(counter, {next});
    out_.branch(out_.compare("slt", next, end), head, done);
    out_.begin(done);
  }

  void print_workgroup(const Value& block) {
    define_all(Op::block, [&](const ir::Instruction&) { return block; });
    if (subgroup_.barriers.count() == 0) {
      for_each_subgroup([&](const Value&) { print_instructions(); });
      return;
    }

    // Phase 0 is the start, and reaching it again means the end.
    reached_ = subgroup_.make_cell({constant_i32(0)}, false);
    const Label head = out_.label("phase"), done = out_.label("done");
    out_.continue_at(head);
    const Value phase = subgroup_.load(reached_)[0];
    for_each_subgroup([&](const Value& index) { print_phases(index, phase); });
    out_.branch(out_.compare("ne", subgroup_.load(reached_)[0], constant_i32(0)), head, done);
    out_.begin(done);
  }

  template <class F>
  void for_each_subgroup(F body) {
    const auto enter = [&](const Value& index) {
      Value thread = out_.binary("mul nuw nsw", index, subgroup_size);
      define_all(Op::subgroup, [&](const ir::Instruction&) { return index; });
      define_all(Op::thread, [&](const ir::Instruction&) { return thread; });
      if (program_.threads > 1 && program_.threads % subgroup_size != 0) {
        const Value threads = subgroup_.spread(thread, 1)[0];
        const Value present = out_.compare("slt", threads, llvm_ir::constant(threads.type, program_.threads));
        subgroup_.enter_mask(subgroup_.make_cell({present}, false));
      }
      body(index);
    };
    if (subgroups_ == 1) return enter(constant_i32(0));
    count("subgroup", constant_i32(0), constant_i32(subgroups_), enter);
  }

  void print_phases(const Value& index, const Value& phase) {
    const Value frame_bytes =
        out_.binary("udiv", out_.load(i64, {pointer_type, '@' + symbols_.frame_bytes}), subgroups_);
    const Value frame_offset = out_.binary("mul", out_.resize(index, DType::i64), frame_bytes);
    subgroup_.set_frame(out_.offset({pointer_type, "%frames"}, DType::u8, frame_offset));

    const Label start = out_.label("start");
    suspended_ = out_.label("suspended");
    std::string cases;
    for (int barrier = 1; barrier <= subgroup_.barriers.count(); ++barrier) {
      resumptions_.push_back(out_.label("resume"));
      append_formatted(cases, " i32 {}, label %{}", barrier, resumptions_.back().name);
    }
    out_.emit("switch {}, label %{} [{} ]", phase.typed(), start.name, cases);
    out_.begin(start);
    print_instructions();
    subgroup_.store(reached_, {constant_i32(0)});
    out_.continue_at(suspended_);
  }

  void print_barrier() {
    const Label& resumption = resumptions_[barriers_printed_++];
    subgroup_.store(reached_, {constant_i32(barriers_printed_)});
    out_.jump(suspended_);
    out_.begin(resumption);
  }

  void print_instructions() {
    for (Id id = 0; id < program_.instructions.size(); ++id)
      if (!subgroup_.in_registers(id)) print_instruction(id);
  }

  void print_instruction(Id id) {
    const Op op = program_.instructions[id].op;
    if (llvm_ir::elementwise_ops.has(op)) return subgroup_.define(id, computation_.elementwise(id));
    switch (op) {
      case Op::bitcast: return subgroup_.define(id, computation_.bitcast(id));
      case Op::splat: return subgroup_.define(id, computation_.splat(id));
      case Op::pack: return subgroup_.define(id, computation_.pack(id));
      case Op::extract: return subgroup_.define(id, computation_.extract(id));
      case Op::dot_bytes: return subgroup_.define(id, dots_.print(id));
      case Op::shuffle:
      case Op::shuffle_xor: return subgroup_.define(id, computation_.shuffle(id));
      case Op::subgroup_sum: return subgroup_.define(id, computation_.reduce(id, Op::add));
      case Op::subgroup_min: return subgroup_.define(id, computation_.reduce(id, Op::min));
      case Op::subgroup_max: return subgroup_.define(id, computation_.reduce(id, Op::max));

      case Op::load:
      case Op::load_if: return subgroup_.define(id, memory_.load(id));
      case Op::store:
      case Op::store_if: return memory_.store(id);
      case Op::prefetch: return memory_.prefetch(id);
      case Op::atomic_add:
      case Op::atomic_min:
      case Op::atomic_max:
      case Op::atomic_exchange:
      case Op::compare_exchange: return subgroup_.define(id, memory_.atomic(id));
      case Op::multiply_in_memory: return products_.multiply(id);

      case Op::variable: return control_.declare_variable(id);
      case Op::get: return subgroup_.define(id, control_.get(id));
      case Op::set: return control_.set(id);
      case Op::if_begin: return control_.begin_if(id);
      case Op::if_else: return control_.begin_else();
      case Op::if_end: return control_.end_if();
      case Op::loop_begin: products_.enter_loop(id); return control_.begin_loop(id);
      case Op::loop_end: control_.end_loop(); return products_.leave_loop(id);
      case Op::while_begin: return control_.begin_while(id);
      case Op::while_test: return control_.test_while(id);
      case Op::while_end: return control_.end_while();
      case Op::barrier: return print_barrier();
      default: throw_error(GpuError::Kind::compile, "the cpu device has no `{}`", ir::info_of(op).name);
    }
  }

  const ir::Program& program_;
  const Architecture& architecture_;
  const KernelSymbols symbols_;
  const int subgroups_;
  llvm_ir::Writer out_;
  Subgroup subgroup_;
  Computation computation_;
  DotPrinter dots_;
  ControlFlow control_;
  MemoryAccess memory_;
  MemoryProducts products_;

  Cell reached_;  // The barrier where the subgroups stopped, counted from 1.
  Label suspended_;
  std::vector<Label> resumptions_;
  int barriers_printed_ = 0;
};

}  // namespace

std::string print_program(const ir::Program& program, const Architecture& architecture) {
  return KernelPrinter(program, architecture).print();
}

}  // namespace giz::cpu

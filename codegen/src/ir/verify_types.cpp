// The types and immediates that each operation takes.
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/print_log.hpp"
#include "codegen/src/ir/verify.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::ir {
namespace {

constexpr Type one_boolean = {DType::boolean, 1}, one_i32 = {DType::i32, 1};

Problem unless(bool holds, std::string_view problem) { return holds ? Problem() : Problem(problem); }

bool is_comparison(Op op) { return op == Op::equal || op == Op::not_equal || op == Op::less || op == Op::less_equal; }

bool has_result(const OpInfo& info) {
  return info.dtypes.bits != 0 && info.op != Op::set && info.op != Op::store && info.op != Op::store_if;
}

bool is_direct_cast(DType from, DType to) {
  if (is_integer(from) && is_integer(to)) return true;
  if (is_float(from) && is_float(to)) return (from == DType::f32) != (to == DType::f32);
  return dtypes::numbers.has(from) && dtypes::numbers.has(to);
}

class TypeRules {
 public:
  TypeRules(const Program& program, const Instruction& instruction)
      : program_(program),
        info_(info_of(instruction.op)),
        operands_(program.operands_of(instruction)),
        result_(instruction.type),
        immediate_(instruction.immediate) {}

  [[nodiscard]] Problem check() const {
    if (Problem problem = check_result()) return problem;
    if (Problem problem = check_letters()) return problem;
    return info_.tier == Tier::async ? check_async() : check_own_rule();
  }

 private:
  [[nodiscard]] Type type(std::size_t position) const { return program_.type_of(operands_[position]); }
  [[nodiscard]] const Memory& memory(std::size_t position) const { return program_.memories[operands_[position]]; }
  [[nodiscard]] Problem expect(std::size_t position, Type wanted) const {
    if (type(position) == wanted) return {};
    return formatted("it was given {} where it needs {}", to_string(type(position)), to_string(wanted));
  }
  [[nodiscard]] Problem immediate_within(std::int64_t lowest, std::int64_t highest) const {
    if (immediate_ >= lowest && immediate_ <= highest) return {};
    return formatted("its number is {}, but must be from {} to {}", immediate_, lowest, highest);
  }
  [[nodiscard]] Problem single() const { return unless(result_.elements == 1, "it takes no vectors"); }

  [[nodiscard]] Problem check_result() const {
    if (!has_result(info_)) return unless(result_.elements == 0, "it has no result");
    if (result_.elements < 1 || result_.elements > max_elements)
      return formatted("a vector has from 1 to {} elements, not {}", max_elements, result_.elements);
    const DType dtype = is_comparison(info_.op) ? type(0).dtype : result_.dtype;
    if (!info_.dtypes.has(dtype)) return formatted("it does not take {}", name_of(dtype));
    return info_.operands.empty() ? single() : Problem();
  }

  [[nodiscard]] Problem check_letters() const {
    for (std::size_t position = 0; position < operands_.size(); ++position) {
      Problem problem;
      switch (info_.letter(position)) {
        case 't': problem = expect(position, result_); break;
        case 'c': problem = expect(position, one_boolean); break;
        case 'i': problem = expect(position, one_i32); break;
        case 'x':
          if (type(position).elements != 1 || !dtypes::counters.has(type(position).dtype))
            problem = formatted("an index is one i32, u32 or i64, not {}", to_string(type(position)));
          break;
        default: break;
      }
      if (problem) return problem;
    }
    return {};
  }

  [[nodiscard]] Problem check_memory_use(const Memory& used, DType dtype, bool writes) const {
    if (used.space == Space::barriers) return "arrival barriers hold no data";
    if (writes && used.space == Space::input) {
      return formatted("buffer {}, from {}, is an input and cannot be written. Declare it with output()",
                       used.parameter, to_string(program_.lines[used.line]));
    }
    if (dtype == used.dtype) return {};
    return formatted("the value is {}, but the memory holds {}. Cast it first", name_of(dtype), name_of(used.dtype));
  }

  [[nodiscard]] Problem check_access(Type moved, bool writes) const {
    if (Problem problem = check_memory_use(memory(0), moved.dtype, writes)) return problem;
    if (!is_power_of_two(immediate_) || immediate_ < size_of(moved.dtype) || immediate_ > 16 ||
        moved.bytes() % immediate_ != 0)
      return formatted("{} cannot be aligned to {} bytes", to_string(moved), immediate_);
    if (operands_.size() < 4 || type(3) == one_boolean) return {};
    return expect(3, {DType::boolean, moved.elements});
  }

  [[nodiscard]] Problem check_atomic() const {
    if (Problem problem = single()) return problem;
    if (Problem problem = check_memory_use(memory(0), result_.dtype, true)) return problem;
    if (immediate_ == static_cast<std::int64_t>(MemoryOrder::relaxed)) return {};
    if (Problem problem = immediate_within(0, static_cast<std::int64_t>(MemoryOrder::acquire_release))) return problem;
    if (!memory(0).is_buffer()) return "only an atomic on a buffer takes an order. Within a workgroup, use a barrier";
    return unless(dtypes::words.has(result_.dtype), "only an atomic on i32 or u32 takes an order");
  }

  [[nodiscard]] Problem check_multiply() const {
    const Product& product = program_.products[operands_[0]];
    if (is_memory_unit(product.unit)) return "a memory unit has no accumulator";
    const auto share = [&](int columns) {
      return static_cast<std::uint16_t>(std::min(product.rows * columns / product.unit.threads, max_elements + 1));
    };
    if (Problem problem = expect(1, {product.unit.sum, share(product.columns)})) return problem;
    return expect(2, product.left.memory == no_id ? Type{product.unit.input, share(product.depth)} : one_i32);
  }

  [[nodiscard]] Problem check_sums_in_memory() const {
    const Product& product = program_.products[operands_[0]];
    if (!is_memory_unit(product.unit)) return "it needs a memory unit";
    if (memory(1).space != Space::shared || memory(1).swizzle != 0 || memory(1).dtype != product.unit.sum)
      return formatted("the sums must be {} in workgroup memory that is not swizzled", name_of(product.unit.sum));
    return immediate_within(product.columns, std::min<std::int64_t>(memory(1).count, INT32_MAX));
  }

  [[nodiscard]] Problem check_copy() const {
    if (memory(0).space != Space::shared || !memory(2).is_buffer())
      return "it copies from a buffer to workgroup memory";
    if (Problem problem = check_memory_use(memory(0), memory(2).dtype, true)) return problem;
    if ((immediate_ == 4 || immediate_ == 8 || immediate_ == 16) && immediate_ >= size_of(memory(0).dtype)) return {};
    return formatted("it copies 4, 8 or 16 bytes, not {}", immediate_);
  }

  [[nodiscard]] Problem check_own_rule() const {
    switch (info_.op) {
      case Op::constant:
        return unless(result_.bytes() == 8 || static_cast<std::uint64_t>(immediate_) >>
                                                      (result_.dtype == DType::boolean ? 1 : 8 * result_.bytes()) ==
                                                  0,
                      "its bits do not fit its dtype");
      case Op::scalar:
        return unless(result_.elements == 1 && (immediate_ == 0 || immediate_ == 4) &&
                          immediate_ + result_.bytes() <= size_of(program_.scalars[operands_[0]].dtype),
                      "it reads outside its parameter");
      case Op::equal:
      case Op::not_equal:
      case Op::less:
      case Op::less_equal:
        return result_ == Type{DType::boolean, type(0).elements} ? expect(1, type(0)) : "it gives booleans";
      case Op::select: return expect(0, {DType::boolean, result_.elements});
      case Op::cast:
        return unless(type(0).elements == result_.elements && is_direct_cast(type(0).dtype, result_.dtype),
                      "there is no direct cast between these types");
      case Op::bitcast:
        return unless(type(0).dtype != DType::boolean && type(0).bytes() == result_.bytes(), "the sizes differ");
      case Op::splat: return expect(0, {result_.dtype, 1});
      case Op::pack:
        for (std::size_t position = 0; position < operands_.size(); ++position)
          if (Problem problem = expect(position, {result_.dtype, 1})) return problem;
        return unless(operands_.size() == result_.elements, "it needs one value for each element");
      case Op::extract:
        return result_ == Type{type(0).dtype, 1} ? immediate_within(0, type(0).elements - 1) : "it gives one element";
      case Op::get: return expect(0, result_);
      case Op::set: return expect(1, type(0));
      case Op::load:
      case Op::load_if: return check_access(result_, false);
      case Op::store:
      case Op::store_if: return check_access(type(2), true);
      case Op::prefetch:
        if (Problem problem = immediate_within(0, 1)) return problem;
        return check_memory_use(memory(0), memory(0).dtype, false);
      case Op::atomic_add:
      case Op::atomic_min:
      case Op::atomic_max:
      case Op::atomic_exchange:
      case Op::compare_exchange: return check_atomic();
      case Op::loop_begin:
      case Op::shuffle:
      case Op::subgroup_sum:
      case Op::subgroup_min:
      case Op::subgroup_max:
      case Op::subgroup_scan:
      case Op::workgroup_sum:
      case Op::workgroup_min:
      case Op::workgroup_max: return single();
      case Op::ballot: return result_.elements == 1 ? immediate_within(0, 1) : single();
      case Op::block_along:
      case Op::blocks_along: return unless(immediate_ >= 0 && immediate_ <= 2, "its axis must be 0, 1 or 2");
      case Op::print:
        if (std::string_view(&program_.text[operands_[0]]).size() <= print_log::most_text_bytes) return {};
        return formatted("its text has over {} bytes", print_log::most_text_bytes);
      case Op::shuffle_xor: return result_.elements == 1 ? immediate_within(0, INT32_MAX) : single();
      case Op::tile_multiply: return check_multiply();
      case Op::multiply_in_memory: return check_sums_in_memory();
      case Op::copy_async: return check_copy();
      case Op::await_multiplies: return immediate_within(0, 7);
      case Op::await_copies: return immediate_within(0, 63);
      default: return {};
    }
  }

  [[nodiscard]] Problem check_barriers(std::size_t position) const {
    return unless(memory(position).space == Space::barriers, "it needs arrival barriers");
  }

  [[nodiscard]] Problem check_box(std::size_t first_coordinate, bool writes_buffer) const {
    const TiledView& view = program_.views[operands_[0]];
    if (memory(1).space != Space::shared) return "a box must lie in workgroup memory";
    if (Problem problem = check_memory_use(program_.memories[view.memory], memory(1).dtype, writes_buffer))
      return problem;
    if (memory(1).swizzle != view.swizzle)
      return formatted("the view's swizzle is {} bytes, but the memory's is {}", view.swizzle, memory(1).swizzle);
    const std::size_t coordinates = operands_.size() - first_coordinate;
    if (coordinates == static_cast<std::size_t>(view.rank)) return {};
    return formatted("it has {} coordinates for a view of rank {}", coordinates, view.rank);
  }

  [[nodiscard]] Problem check_async() const {
    switch (info_.op) {
      case Op::barrier_among:
        return unless(immediate_ > 0 && program_.threads % immediate_ == 0 && program_.threads / immediate_ <= 15,
                      "its threads must divide the workgroup into at most 15 groups");
      case Op::arrive_expecting:
        if (Problem problem = immediate_within(1, (1 << 20) - 1)) return problem;
        return check_barriers(0);
      case Op::arrive:
      case Op::arrive_at:
      case Op::await_phase: return check_barriers(0);
      case Op::tensor_load:
        if (Problem problem = check_barriers(3)) return problem;
        if (Problem problem = immediate_within(0, 1)) return problem;
        return check_box(5, false);
      case Op::tensor_store: return check_box(3, true);
      case Op::await_tensor_stores: return immediate_within(0, 63);
      case Op::set_registers:
        return immediate_ % 8 == 0 ? immediate_within(24, 256) : "the count must be a multiple of 8";
      default: return {};
    }
  }

  const Program& program_;
  const OpInfo& info_;
  Table<Id> operands_;
  Type result_;
  std::int64_t immediate_;
};

}  // namespace

Problem check_types(const Program& program, const Instruction& instruction) {
  return TypeRules(program, instruction).check();
}

}  // namespace giz::ir

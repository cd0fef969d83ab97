// Moving one LLVM vector to or from memory under a mask.
#include "plugins/cpu/src/print/masked_moves.hpp"

namespace giz::cpu {

using llvm_ir::Label;
using llvm_ir::Writer;

Parts either(Writer& out, const Value& condition, const Arm& then, const Arm& otherwise, Writer::Odds odds) {
  const Label yes = out.label("yes"), no = out.label("no"), after = out.label("after");
  out.branch(condition, yes, no, odds);
  out.begin(yes);
  Parts results = then();
  const Label from_yes = out.current_block();
  out.jump(after);
  out.begin(no);
  const Parts others = otherwise();
  const Label from_no = out.current_block();
  out.continue_at(after);
  for (std::size_t at = 0; at < results.size(); ++at) results[at] = out.phi(results[at], from_yes, others[at], from_no);
  return results;
}

Value MaskedMoves::load(const Value& address, const Mask& mask, const Value& fallback) {
  return move(Direction::load, address, mask, fallback)[0];
}

void MaskedMoves::store(const Value& address, const Mask& mask, const Value& value) {
  move(Direction::store, address, mask, value);
}

Parts MaskedMoves::move(Direction direction, const Value& address, const Mask& mask, const Value& data) {
  const bool is_scattered = address.type.count > 1;
  const Arm whole = [&]() -> Parts {
    if (is_scattered)
      return call_intrinsic(out_, direction, address, llvm_ir::constant(data.type.with(DType::boolean), 1), data);
    if (direction == Direction::load) return {out_.load(data.type, address)};
    out_.store(data, address);
    return {};
  };
  if (!mask) return whole();
  if (mask->type.count == 1)
    return either(out_, *mask, whole, [&] { return direction == Direction::load ? Parts{data} : Parts{}; });

  const DType dtype = data.type.dtype;
  const bool is_native = is_scattered ? size_of(dtype) >= architecture_.least_gathered_bytes : has_masked_runs(dtype);
  const Arm masked = [&] {
    return is_native ? call_intrinsic(out_, direction, address, *mask, data)
                     : call_outlined(direction, address, *mask, data);
  };
  // Only processors with mask registers, which take any element, move as fast under a full mask as without one.
  if (is_scattered || has_masked_runs(DType::u8)) return masked();
  return either(out_, subgroup_.all(*mask), whole, masked, Writer::Odds::likely);
}

Parts MaskedMoves::call_intrinsic(Writer& out, Direction direction, const Value& address, const Value& mask,
                                  const Value& data) {
  const bool is_scattered = address.type.count > 1;
  const Value alignment = llvm_ir::constant_i32(1);
  const auto named = [&](std::string_view verb) {
    return formatted("llvm.masked.{}.{}.{}", verb, data.type.suffix(), address.type.suffix());
  };
  if (direction == Direction::load)
    return {out.call(data.type, named(is_scattered ? "gather" : "load"), {address, alignment, mask, data})};
  out.call(std::nullopt, named(is_scattered ? "scatter" : "store"), {data, address, alignment, mask});
  return {};
}

// Without an instruction for it, LLVM makes a branch for every element. That is slow to compile, so it happens once for
// each type, in a function of its own.
Parts MaskedMoves::call_outlined(Direction direction, const Value& address, const Value& mask, const Value& data) {
  const bool loads = direction == Direction::load;
  const std::string name = formatted("{}.{}.{}", loads ? "load" : "store", data.type.suffix(), address.type.suffix());
  const Value its_address = {address.type, "%address"}, its_mask = {mask.type, "%mask"},
              its_data = {data.type, "%data"};
  Writer body;
  const Parts loaded = call_intrinsic(body, direction, its_address, its_mask, its_data);
  body.emit("ret {}", loads ? loaded[0].typed() : "void");
  const std::string header = formatted("define internal {} @{}({}, {}, {}) nounwind", loads ? data.type.text() : "void",
                                       name, its_address.typed(), its_mask.typed(), its_data.typed());
  out_.define(name, header, body);

  const Value result = out_.call(loads ? std::optional(data.type) : std::nullopt, name, {address, mask, data});
  return loads ? Parts{result} : Parts{};
}

}  // namespace giz::cpu

// Values and variables, and changes of their dtype and length.
#include "codegen/src/build/writer.hpp"
#include "codegen/src/ir/inspect.hpp"

namespace giz {
namespace {

using detail::Access;
using detail::Site;
using detail::type_of;
using ir::Op;

ir::Type vector_type(const Site& site, DType dtype, std::int64_t elements) {
  if (elements < 1 || elements > ir::max_elements)
    site.fail("a vector has from 1 to {} elements, not {}", ir::max_elements, elements);
  return {dtype, static_cast<std::uint16_t>(elements)};
}

Value direct_cast(const Site& site, const Value& value, DType dtype) {
  const ir::Type type = type_of(value);
  return type.dtype == dtype ? value : site.emit(Op::cast, {dtype, type.elements}, {site.id(value)});
}

/// An integer that f32 holds exactly and that rounds to the same bf16. Rounding twice to nearest would not: so the
/// dropped bits are folded into the lowest one that is kept.
Value rounded_to_odd(const Site& site, const Value& integer) {
  const Value magnitude = abs(direct_cast(site, integer, DType::f32));
  Value result = integer;
  for (int kept_from = 14; kept_from + 10 < 8 * size_of(integer.dtype()); kept_from += 14) {
    const std::int64_t lowest_kept = std::int64_t{1} << kept_from;
    const Value dropped = integer & (lowest_kept - 1);
    const Value odd = select(dropped == 0, integer, (integer - dropped) | lowest_kept);
    result = select(magnitude >= lowest_kept << 10, odd, result);
  }
  return result;
}

/// The f32 that rounds to the same narrower float as an f64 does, in the same way.
Value single_rounded_to_odd(const Site& site, const Value& wide) {
  const Value nearest = direct_cast(site, wide, DType::f32), back = direct_cast(site, nearest, DType::f64);
  const Value bits = bitcast(nearest, DType::u32), size = abs(wide);
  const Value toward_zero = bits - cast(abs(back) > size, DType::u32);
  return bitcast(toward_zero | cast(back != wide, DType::u32), DType::f32);
}

/// A float in the dtype that it is computed in.
Value computable(const Site& site, const Value& real) {
  return real.dtype() == DType::f64 ? real : direct_cast(site, real, DType::f32);
}

Value integer_to_float(const Site& site, const Value& integer, DType dtype) {
  Value exact = integer;
  if (size_of(integer.dtype()) < 4)
    exact = direct_cast(site, integer, DType::i32);
  else if (dtype == DType::bf16)
    exact = rounded_to_odd(site, integer);
  return direct_cast(site, direct_cast(site, exact, dtype == DType::f64 ? dtype : DType::f32), dtype);
}

Value float_to_integer(const Site& site, const Value& real, DType dtype) {
  const Value wide = computable(site, real);
  if (size_of(dtype) >= 4) return direct_cast(site, wide, dtype);
  const int values = 1 << (8 * size_of(dtype)), lowest = is_signed_integer(dtype) ? -values / 2 : 0;
  return direct_cast(site, min(max(direct_cast(site, wide, DType::i32), lowest), lowest + values - 1), dtype);
}

void append_elements(const Site& site, std::vector<ir::Id>& ids, const Value& value, int first, int count) {
  const ir::Type type = type_of(value);
  for (int at = first; at < first + count; ++at)
    ids.push_back(site.id(type.elements == 1 ? value : site.emit(Op::extract, {type.dtype, 1}, {site.id(value)}, at)));
}

Value pack_elements(const Site& site, DType dtype, const std::vector<ir::Id>& ids) {
  if (ids.size() == 1) return Access::make<Value>(site.handle(ids.front()));
  return site.emit(Op::pack, vector_type(site, dtype, std::ssize(ids)), ids);
}

}  // namespace

DType Value::dtype() const { return type_of(*this).dtype; }
int Value::elements() const { return type_of(*this).elements; }

Operand::Operand(const Variable& variable, Location location) : Operand(variable.get(location), location) {}

LeftOperand::LeftOperand(Operand operand) : operand_(std::move(operand)) {
  if (const auto& writer = Access::handle(Access::value(operand_)).writer)
    right_start_ = static_cast<ir::Id>(writer->module.instructions.size());
}

namespace {

[[noreturn]] void refuse_stale_copy(const Site& site) {
  site.fail(
      "a copy of a Variable is read after the Variable is set, and so does not hold the old value. Keep a value "
      "with `get()`, make another with Builder::variable, or refer to this one by `const Variable&`");
}

}  // namespace

Variable::Variable(const Variable& other) : handle_(other.handle_), sets_seen_(other.sets_seen_) {
  if (handle_.writer && !sets_seen_) sets_seen_ = handle_.writer->variables[handle_.id].sets;
}

Value Variable::get(Location location) const {
  const Site site("Variable::get", handle_.writer, location);
  if (sets_seen_) {
    detail::VariableUse& use = site.writer().variables[handle_.id];
    if (*sets_seen_ != use.sets) refuse_stale_copy(site);
    if (const std::uint32_t loop = site.writer().bodies.loop_entered_by(handle_)) use = {use.sets, this, loop};
  }
  return site.emit(Op::get, site.module().instructions[handle_.id].type, {handle_.id});
}

void Variable::set(Operand value) const {
  const Site site("Variable::set", handle_.writer, Access::location(value));
  detail::VariableUse& use = site.writer().variables[handle_.id];
  if (use.early_copy != this && site.writer().bodies.is_open(use.loop)) refuse_stale_copy(site);
  ++use.sets;
  if (sets_seen_) sets_seen_ = use.sets;
  site.emit(Op::set, {}, {handle_.id, site.id(site.value(value, site.module().instructions[handle_.id].type))});
}

Value cast(Operand a, DType dtype) {
  const Site site("cast", {&a});
  const Value& value = Access::value(a);
  const DType from = value.dtype();
  if (!ir::dtypes::any.has(dtype)) site.fail("devices do not compute in {}", name_of(dtype));
  if (from == dtype) return value;
  if (from == DType::boolean) return select(value, site.constant(dtype, 1), 0);
  if (dtype == DType::boolean) return (is_float(from) ? computable(site, value) : value) != 0;
  if (is_integer(from))
    return is_integer(dtype) ? direct_cast(site, value, dtype) : integer_to_float(site, value, dtype);
  if (is_integer(dtype)) return float_to_integer(site, value, dtype);
  if (from == DType::f64 && dtype != DType::f32) return direct_cast(site, single_rounded_to_odd(site, value), dtype);
  return direct_cast(site, direct_cast(site, value, DType::f32), dtype);
}

Value bitcast(Operand a, DType dtype) {
  const Site site("bitcast", {&a});
  const Value& value = Access::value(a);
  const ir::Type from = type_of(value);
  if (from.dtype == dtype) return value;
  if (from.dtype == DType::boolean || !ir::dtypes::stored.has(dtype) || from.bytes() % size_of(dtype) != 0)
    site.fail("the bits of {} cannot be read as {}", ir::to_string(from), name_of(dtype));
  return site.emit(Op::bitcast, vector_type(site, dtype, from.bytes() / size_of(dtype)), {site.id(value)});
}

Value splat(Operand a, int elements) {
  const Site site("splat", {&a});
  return site.value(a, vector_type(site, Access::value(a).dtype(), elements));
}

Value pack(List<Value> parts, Location location) {
  const Site site("pack", parts.empty() ? nullptr : Access::handle(parts[0]).writer, location);
  if (parts.size() == 1) return parts[0];
  std::vector<ir::Id> ids;
  for (const Value& part : parts) append_elements(site, ids, part, 0, part.elements());
  return pack_elements(site, parts[0].dtype(), ids);
}

Value extract(Operand vector, int first, int count) {
  const Site site("extract", {&vector});
  const Value& value = Access::value(vector);
  if (first < 0 || count < 1 || count > value.elements() - first)
    site.fail("{} elements from {} lie outside a vector of {}", count, first, value.elements());
  if (count == value.elements()) return value;
  std::vector<ir::Id> ids;
  append_elements(site, ids, value, first, count);
  return pack_elements(site, value.dtype(), ids);
}

}  // namespace giz

// Writing LLVM IR as text.
#include "codegen/src/llvm/writer.hpp"

#include <numeric>
#include <span>
#include <utility>

#include "codegen/src/support/float_bits.hpp"

namespace giz::llvm_ir {
namespace {

bool is_real(DType dtype) { return dtype == DType::f32 || dtype == DType::f64; }

// A float is written as the bits of the double of equal value.
std::uint64_t as_double_bits(std::uint64_t bits) {
  const bool is_finite = (bits & 0x7F800000) != 0x7F800000;
  if (is_finite) return convert_float(bits, DType::f32, DType::f64);
  return bits >> 31 << 63 | std::uint64_t{0x7FF} << 52 | (bits & 0x7FFFFF) << 29;  // Keeps a NaN's payload.
}

std::string literal(Type element, std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  if (element.dtype == DType::boolean) return (bits & 1) != 0 ? "true" : "false";
  if (element.dtype == DType::f32) return formatted("0x{:016X}", as_double_bits(bits & 0xFFFFFFFF));
  if (element.dtype == DType::f64) return formatted("0x{:016X}", bits);
  const int unused = 64 - element.element_bits();
  return formatted("{}", static_cast<std::int64_t>(bits << unused) >> unused);
}

template <class F>
Value vector_constant(Type type, F literal_at) {
  if (type.count == 1) return {type, literal_at(0)};
  const std::string element = type.times(1).text() + ' ';
  std::string text = "<";
  for (int at = 0; at < type.count; ++at) text.append(at == 0 ? "" : ", ").append(element).append(literal_at(at));
  return {type, text + '>'};
}

std::string pointer_text(int address_space) {
  return address_space == 0 ? "ptr" : formatted("ptr addrspace({})", address_space);
}

/// `length` positions, of which the first `count` run from `first`. The others repeat `first`.
std::vector<int> run_of(int first, int count, int length) {
  std::vector<int> positions(static_cast<std::size_t>(length), first);
  std::iota(positions.begin(), positions.begin() + count, first);
  return positions;
}

}  // namespace

std::string Type::text() const {
  std::string element = is_pointer            ? pointer_text(address_space)
                        : is_half             ? (dtype == DType::bf16 ? "bfloat" : "half")
                        : dtype == DType::f32 ? "float"
                        : dtype == DType::f64 ? "double"
                                              : 'i' + std::to_string(element_bits());
  return count == 1 ? element : '<' + std::to_string(count) + " x " + element + '>';
}

std::string Type::suffix() const {
  std::string element = is_pointer ? 'p' + std::to_string(address_space)
                                   : (is_real(dtype) || is_half ? 'f' : 'i') + std::to_string(element_bits());
  return count == 1 ? element : 'v' + std::to_string(count) + element;
}

DType unsigned_of_size(std::int64_t bytes) {
  return bytes == 1 ? DType::u8 : bytes == 2 ? DType::u16 : bytes == 4 ? DType::u32 : DType::u64;
}

Value constant(Type type, std::int64_t bits) {
  if (bits == 0 && type.count > 1) return {type, "zeroinitializer"};
  const std::string element = literal(type, bits);
  return vector_constant(type, [&](int) -> const std::string& { return element; });
}

Value ramp(Type type, std::int64_t step) {
  return vector_constant(type, [&](int at) { return literal(type, at * step); });
}

void Writer::append_line(fmt::string_view pattern, fmt::format_args arguments) {
  body_ += "  ";
  append_packed(body_, pattern, arguments);
  body_ += '\n';
}

Value Writer::append_assignment(Type type, fmt::string_view pattern, fmt::format_args arguments) {
  Value result = {type, "%v" + std::to_string(names_++)};
  body_.append("  ").append(result.name).append(" = ");
  append_packed(body_, pattern, arguments);
  body_ += '\n';
  return result;
}

Value Writer::binary(std::string_view instruction, const Value& a, const Value& b) {
  return compute(a.type, "{} {}, {}", instruction, a.typed(), b.name);
}

Value Writer::binary(std::string_view instruction, const Value& a, std::int64_t b) {
  return binary(instruction, a, constant(a.type, b));
}

Value Writer::compare(std::string_view predicate, const Value& a, const Value& b) {
  const std::string_view instruction = is_real(a.type.dtype) ? "fcmp" : "icmp";
  return compute(a.type.with(DType::boolean), "{} {} {}, {}", instruction, predicate, a.typed(), b.name);
}

Value Writer::select(const Value& condition, const Value& then, const Value& otherwise) {
  return compute(then.type, "select {}, {}, {}", condition.typed(), then.typed(), otherwise.typed());
}

Value Writer::convert(std::string_view instruction, const Value& value, Type to) {
  return compute(to, "{} {} to {}", instruction, value.typed(), to.text());
}

Value Writer::bitcast(const Value& value, Type to) {
  return value.type.text() == to.text() ? Value{to, value.name} : convert("bitcast", value, to);
}

Value Writer::resize(const Value& value, DType to) {
  const Type result = value.type.with(to);
  if (result.element_bits() == value.type.element_bits()) return {result, value.name};
  if (result.element_bits() < value.type.element_bits()) return convert("trunc", value, result);
  return convert(is_signed_integer(value.type.dtype) ? "sext" : "zext", value, result);
}

Value Writer::splat(const Value& scalar, int count) {
  if (count == 1) return scalar;
  const Type type = scalar.type.times(count);
  const Value first = insert(poison(type), scalar, constant_i32(0));
  return compute(type, "shufflevector {}, {} poison, <{} x i32> zeroinitializer", first.typed(), type.text(), count);
}

Value Writer::extract(const Value& vector, const Value& position) {
  if (vector.type.count == 1) return vector;
  return compute(vector.type.times(1), "extractelement {}, {}", vector.typed(), position.typed());
}

Value Writer::insert(const Value& vector, const Value& scalar, const Value& position) {
  if (vector.type.count == 1) return scalar;
  return compute(vector.type, "insertelement {}, {}, {}", vector.typed(), scalar.typed(), position.typed());
}

Value Writer::shuffle(const Value& a, const Value& b, const std::vector<int>& positions) {
  const int count = static_cast<int>(positions.size());
  if (a.type.count == 1) return splat(a, count);
  const Value order = vector_constant({DType::i32, count}, [&](int at) { return std::to_string(positions[at]); });
  return compute(a.type.times(count), "shufflevector {}, {}, {}", a.typed(), b.typed(), order.typed());
}

Value Writer::slice(const Value& vector, int first, int count) {
  if (count == vector.type.count) return vector;
  return count == 1 ? extract(vector, constant_i32(first)) : shuffle(vector, run_of(first, count, count));
}

Value Writer::concatenate(List<Value> parts) {
  if (parts.size() == 1) return parts[0];
  if (parts[0].type.count == 1) {
    Value vector = poison(parts[0].type.times(static_cast<int>(parts.size())));
    for (int at = 0; const Value& element : parts) vector = insert(vector, element, constant_i32(at++));
    return vector;
  }
  const std::span<const Value> all(parts.data(), parts.size());
  const std::size_t middle = (all.size() + 1) / 2;
  const Value front = concatenate(all.first(middle)), back = concatenate(all.subspan(middle));
  const int length = front.type.count, total = length + back.type.count;
  // A shuffle takes two vectors of one length.
  const Value padded = back.type.count == length ? back : shuffle(back, run_of(0, back.type.count, length));
  return shuffle(front, padded, run_of(0, total, total));
}

Value Writer::allocate(Type type, Type pointer) {
  Value address = {pointer, "%p" + std::to_string(names_++)};
  const std::string space = pointer.address_space == 0 ? "" : formatted(", addrspace({})", pointer.address_space);
  append_formatted(variables_, "  {} = alloca {}{}\n", address.name, type.text(), space);
  return address;
}

Value Writer::offset(const Value& pointer, DType element, const Value& index) {
  const Type result = pointer.type.times(index.type.count);
  return compute(result, "getelementptr {}, {}, {}", Type{element}.text(), pointer.typed(), index.typed());
}

Value Writer::load(Type type, const Value& pointer, std::int64_t alignment) {
  return compute(type, "load {}, {}, align {}", type.text(), pointer.typed(), alignment);
}

void Writer::store(const Value& value, const Value& pointer, std::int64_t alignment) {
  emit("store {}, {}, align {}", value.typed(), pointer.typed(), alignment);
}

Value Writer::call(std::optional<Type> result, const std::string& function, List<Value> arguments) {
  std::vector<std::string> types, operands;
  for (const Value& argument : arguments) {
    types.push_back(argument.type.text());
    operands.push_back(argument.typed());
  }
  const std::string returned = result ? result->text() : "void";
  callees_.try_emplace(function, formatted("declare {} @{}({})\n", returned, function, joined(types)));
  if (result) return compute(*result, "call {} @{}({})", returned, function, joined(operands));
  emit("call void @{}({})", function, joined(operands));
  return {};
}

Value Writer::intrinsic(std::string_view name, List<Value> arguments) {
  return call(arguments[0].type, formatted("llvm.{}.{}", name, arguments[0].type.suffix()), arguments);
}

void Writer::define(const std::string& name, std::string_view header, const Writer& body) {
  callees_.try_emplace(name, body.function(header));
  callees_.insert(body.callees_.begin(), body.callees_.end());
}

Label Writer::label(std::string_view purpose) { return {formatted("{}{}", purpose, names_++)}; }

void Writer::begin(const Label& block) {
  body_.append(block.name).append(":\n");
  block_ = block;
}

void Writer::jump(const Label& to) { emit("br label %{}", to.name); }

void Writer::continue_at(const Label& block) {
  jump(block);
  begin(block);
}

void Writer::branch(const Value& condition, const Label& then, const Label& otherwise, Odds odds) {
  const std::string_view weights = odds == Odds::likely ? R"(, !prof !{!"branch_weights", i32 64, i32 1})" : "";
  emit("br {}, label %{}, label %{}{}", condition.typed(), then.name, otherwise.name, weights);
}

Value Writer::phi(const Value& a, const Label& from_a, const Value& b, const Label& from_b) {
  return compute(a.type, "phi {} [ {}, %{} ], [ {}, %{} ]", a.type.text(), a.name, from_a.name, b.name, from_b.name);
}

std::string Writer::function(std::string_view header) const {
  return formatted("{} {{\nentry:\n{}{}}}\n", header, variables_, body_);
}

std::string Writer::declarations() const {
  std::string text;
  for (const auto& [function, declaration] : callees_) text += declaration;
  return text;
}

}  // namespace giz::llvm_ir

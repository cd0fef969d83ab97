// Writing LLVM IR as text, in the syntax that every LLVM from 15 on parses.
#pragma once

#include <giz/dtype.hpp>
#include <giz/ir/program.hpp>
#include <giz/list.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/src/support/text.hpp"

namespace giz::llvm_ir {

/// A scalar, or with `count` above 1 a vector. It keeps the dtype's sign, which LLVM's types lack. A 16-bit float is
/// held as its bits, in an i16, unless `is_half` says otherwise.
struct Type {
  DType dtype = DType::boolean;
  int count = 1;
  bool is_pointer = false, is_half = false;
  int address_space = 0;

  [[nodiscard]] Type with(DType other) const { return {other, count}; }
  [[nodiscard]] Type times(int elements) const { return {dtype, elements, is_pointer, is_half, address_space}; }
  [[nodiscard]] int element_bits() const { return dtype == DType::boolean ? 1 : 8 * static_cast<int>(size_of(dtype)); }
  /// "<4 x float>".
  [[nodiscard]] std::string text() const;
  /// "v4f32", as in the name of an intrinsic.
  [[nodiscard]] std::string suffix() const;
};

[[nodiscard]] constexpr Type pointer_in(int address_space) { return {DType::u8, 1, true, false, address_space}; }
inline constexpr Type pointer_type = pointer_in(0);
/// LLVM's own f16 or bf16, for the few instructions that need it.
[[nodiscard]] constexpr Type halves(int count, DType dtype = DType::f16) { return {dtype, count, false, true}; }

[[nodiscard]] inline Type type_of(ir::Type type) { return {type.dtype, type.elements}; }
/// The unsigned integer dtype of that size.
[[nodiscard]] DType unsigned_of_size(std::int64_t bytes);

struct Value {
  Type type;
  std::string name;  ///< A register or a constant.

  /// "i32 %v7", as most operands are written.
  [[nodiscard]] std::string typed() const { return type.text() + ' ' + name; }
};

/// Every element has the low bits of `bits`.
[[nodiscard]] Value constant(Type type, std::int64_t bits);
/// 0, step, 2 * step, and so on, in an integer type.
[[nodiscard]] Value ramp(Type type, std::int64_t step = 1);
[[nodiscard]] inline Value constant_i32(std::int64_t number) { return constant({DType::i32}, number); }
[[nodiscard]] inline Value poison(Type type) { return {type, "poison"}; }

struct Label {
  std::string name;
};

/// Collects the body of one function, and the declarations that it needs.
class Writer {
 public:
  /// An instruction with no result.
  template <class... Args>
  void emit(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    append_line(text_of_pattern(pattern), fmt::make_format_args(arguments...));
  }
  /// An instruction whose result gets a new register.
  template <class... Args>
  Value compute(Type type, fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    return append_assignment(type, text_of_pattern(pattern), fmt::make_format_args(arguments...));
  }

  Value binary(std::string_view instruction, const Value& a, const Value& b);
  /// With a constant second operand.
  Value binary(std::string_view instruction, const Value& a, std::int64_t b);
  /// `predicate` is icmp's or fcmp's, as the dtype needs.
  Value compare(std::string_view predicate, const Value& a, const Value& b);
  Value select(const Value& condition, const Value& then, const Value& otherwise);
  Value convert(std::string_view instruction, const Value& value, Type to);
  Value bitcast(const Value& value, Type to);
  /// Integer to integer: extends by the source's sign, or wraps.
  Value resize(const Value& value, DType to);

  // These take a scalar as a vector of one.
  Value splat(const Value& scalar, int count);
  Value extract(const Value& vector, const Value& position);
  Value insert(const Value& vector, const Value& scalar, const Value& position);
  /// Positions count through `a` and then `b`. There are at least two.
  Value shuffle(const Value& a, const Value& b, const std::vector<int>& positions);
  Value shuffle(const Value& a, const std::vector<int>& positions) { return shuffle(a, poison(a.type), positions); }
  /// `count` elements from `first`.
  Value slice(const Value& vector, int first, int count);
  /// The elements of all the parts, which have one type.
  Value concatenate(List<Value> parts);

  /// A private variable of the function. Its address is of the type `pointer`.
  Value allocate(Type type, Type pointer = pointer_type);
  /// The address `index` elements on. A vector of indices gives a vector of addresses.
  Value offset(const Value& pointer, DType element, const Value& index);
  Value load(Type type, const Value& pointer, std::int64_t alignment = 1);
  void store(const Value& value, const Value& pointer, std::int64_t alignment = 1);

  /// Calls a function, and declares it unless it was defined. With no result type it gives an empty value.
  Value call(std::optional<Type> result, const std::string& function, List<Value> arguments);
  /// Calls llvm.NAME.TYPE, whose result has the first argument's type.
  Value intrinsic(std::string_view name, List<Value> arguments);
  /// Adds another function to the module, with all that it calls. A second definition of one name is dropped.
  void define(const std::string& name, std::string_view header, const Writer& body);

  [[nodiscard]] Label label(std::string_view purpose);
  [[nodiscard]] const Label& current_block() const { return block_; }
  void begin(const Label& block);
  void jump(const Label& to);
  /// Ends the block with a jump to the next one.
  void continue_at(const Label& block);
  enum class Odds : std::uint8_t { unknown, likely };
  void branch(const Value& condition, const Label& then, const Label& otherwise, Odds odds = Odds::unknown);
  Value phi(const Value& a, const Label& from_a, const Value& b, const Label& from_b);

  /// `header { ... }`.
  [[nodiscard]] std::string function(std::string_view header) const;
  /// The text of all that the function calls.
  [[nodiscard]] std::string declarations() const;

 private:
  void append_line(fmt::string_view pattern, fmt::format_args arguments);
  Value append_assignment(Type type, fmt::string_view pattern, fmt::format_args arguments);

  std::string variables_, body_;
  std::map<std::string, std::string> callees_;
  Label block_ = {"entry"};
  int names_ = 0;
};

}  // namespace giz::llvm_ir

// What a language with C's statements and operators, such as WGSL or MSL, spells in its own way.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace giz::source {

class Body;

/// One expression for each element of a value. Each can stand as an operand without brackets, and never changes.
using Elements = std::vector<std::string>;

/// One element of an operation that works element by element. In `pattern`, $0, $1 and $2 are the operands, $T is the
/// result's type, and $M is the result's width in bits less one.
struct Spelling {
  ir::Op op;
  ir::DTypes last_operand;
  std::string_view pattern;
  ir::DTypes result = ir::dtypes::any;
};

enum class Binding : std::uint8_t { fixed, variable };

class Dialect {
 public:
  virtual ~Dialect() = default;

  [[nodiscard]] virtual std::string_view type_name(DType dtype) const = 0;
  /// What stands before " = " where a name is made, such as "let v1" or "const float v1".
  [[nodiscard]] virtual std::string declaration(DType dtype, std::string_view name, Binding binding) const = 0;
  /// An expression with exactly these bits.
  [[nodiscard]] virtual std::string constant(DType dtype, std::uint64_t bits) const = 0;
  /// The first row that fits is taken; after these, `common_spellings`.
  [[nodiscard]] virtual std::span<const Spelling> spellings() const = 0;
  /// A pattern that suits this instruction better, for what is known of its operands. Empty leaves it to the rows.
  [[nodiscard]] virtual std::string_view special_pattern(const Body& /*body*/, const ir::Instruction&) const {
    return {};
  }
  /// What the current branch or loop tests, given the plain expression.
  [[nodiscard]] virtual std::string condition(const Body& /*body*/, std::string plain) const { return plain; }
  /// Whether a `variable` instruction, with its `get` and `set`, is left to `print`.
  [[nodiscard]] virtual bool holds_apart(ir::Id /*variable*/) const { return false; }

  /// Prints what `Body` leaves: scalars, positions, memory, barriers, subgroups, tiles, and bitcasts that change the
  /// number of elements. Gives the result, if there is one.
  virtual Elements print(Body& body, const ir::Instruction& instruction) = 0;
};

/// C's operators and the usual function names. They have the IR's meaning only for ordinary arguments, so a dialect
/// spells for itself whatever its language leaves open: overflow, division by zero, wide shifts and NaN.
[[nodiscard]] std::span<const Spelling> common_spellings();

}  // namespace giz::source

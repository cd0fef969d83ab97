// The statements of a kernel in a language like C. Vectors are taken apart, so every name holds one element.
#pragma once

#include "codegen/src/source/dialect.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::source {

/// Prints constants, variables, branches, loops and all that works element by element, and hands the rest to the
/// dialect, which answers through the functions below. Its own names are `v` and a number.
class Body {
 public:
  /// Both must outlive this.
  Body(const ir::Program& program, Dialect& dialect) : program_(program), dialect_(dialect) {}

  /// Prints every instruction after the lines written so far, and gives all the text, indented for a function.
  [[nodiscard]] std::string print();

  [[nodiscard]] const ir::Program& program() const { return program_; }
  /// The instruction that is being printed.
  [[nodiscard]] ir::Id current() const { return static_cast<ir::Id>(values_.size()); }
  /// For a `variable` instruction, these are names that can be assigned to.
  [[nodiscard]] const Elements& elements(ir::Id value) const { return values_[value]; }
  [[nodiscard]] const std::string& single(ir::Id value) const { return values_[value].front(); }

  template <class... Args>
  void line(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    append_line(formatted<Args...>(pattern, arguments...));
  }
  /// "heading {", and a deeper indent until `close`.
  void open(std::string_view heading);
  void close();

  [[nodiscard]] std::string fresh_name() { return formatted("v{}", names_++); }
  /// Gives an expression's value a new name.
  std::string define(DType dtype, std::string_view expression, Binding binding = Binding::fixed);
  /// The expression for one element. Throws `unavailable` where there is no spelling.
  [[nodiscard]] std::string spell(ir::Op op, DType result, DType last_operand, const Elements& operands) const;

 private:
  void append_line(std::string_view text);
  [[nodiscard]] std::string_view pattern_of(ir::Op op, DType result, DType last_operand) const;
  [[nodiscard]] std::string filled(std::string_view pattern, DType result, const Elements& operands) const;
  Elements print(const ir::Instruction& instruction);
  Elements print_each_element(const ir::Instruction& instruction);
  Elements print_loop(const ir::Instruction& instruction);
  Elements copy(DType dtype, ir::Id value, Binding binding);

  const ir::Program& program_;
  Dialect& dialect_;
  std::string text_;
  std::vector<Elements> values_;
  std::size_t depth_ = 1;
  int names_ = 0;
};

}  // namespace giz::source

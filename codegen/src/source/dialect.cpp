#include "codegen/src/source/dialect.hpp"

namespace giz::source {

std::span<const Spelling> common_spellings() {
  using enum ir::Op;
  using ir::dtypes::integers, ir::dtypes::numbers, ir::dtypes::real, ir::dtypes::signs, ir::dtypes::stored;
  constexpr ir::DTypes truths = {DType::boolean};
  static constexpr Spelling rows[] = {
      {add, numbers, "$0 + $1"},
      {sub, numbers, "$0 - $1"},
      {mul, numbers, "$0 * $1"},
      {div, real, "$0 / $1"},
      {min, integers, "min($0, $1)"},
      {max, integers, "max($0, $1)"},
      {neg, signs, "-$0"},
      {abs, signs, "abs($0)"},
      {fma, real, "fma($0, $1, $2)"},
      {sqrt, real, "sqrt($0)"},
      {floor, real, "floor($0)"},
      {ceil, real, "ceil($0)"},
      {trunc, real, "trunc($0)"},
      {bit_and, truths, "$0 && $1"},
      {bit_or, truths, "$0 || $1"},
      {bit_xor, truths, "$0 != $1"},
      {bit_not, truths, "!$0"},
      {bit_and, integers, "$0 & $1"},
      {bit_or, integers, "$0 | $1"},
      {bit_xor, integers, "$0 ^ $1"},
      {bit_not, integers, "~$0"},
      {equal, numbers, "$0 == $1"},
      {not_equal, numbers, "$0 != $1"},
      {less, numbers, "$0 < $1"},
      {less_equal, numbers, "$0 <= $1"},
      {cast, stored, "$T($0)"},
  };
  return rows;
}

}  // namespace giz::source

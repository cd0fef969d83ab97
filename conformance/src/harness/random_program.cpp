#include "conformance/src/harness/random_program.hpp"

#include <vector>

namespace giz::conformance {
namespace {

class Author {
 public:
  Author(Random& random, Builder& k, const Ingredients& ingredients)
      : random_(random), k_(k), has_(ingredients), board_(k.shared(DType::i32, ingredients.threads)) {}

  Value write() {
    common_ = {k_.block(), has_.scalar};
    values_ = {k_.thread(), k_.global_index(), k_.lane(), k_.subgroup(), common_[0], common_[1]};
    variables_.push_back(k_.variable(0));
    block(0, true);
    return variables_[0].get();
  }

 private:
  int below(std::size_t count) { return static_cast<int>(random_.next() % count); }
  template <class T>
  T one_of(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  Value any() { return one_of(values_); }
  int number() { return one_of<int>({1, 2, 3, 4, 5, 15, 16, 31, 32, 48, -1, -16, 0x7FFFFFF8}); }
  Value condition() {
    const Value a = any();
    return below(2) == 0 ? a < number() : (a & number()) == 0;
  }

  Value expression() {
    const Value a = any(), b = any();
    const Memory& input = has_.input;
    switch (below(16)) {
      case 0: return a + b;
      case 1: return a - b;
      case 2: return a + number();
      case 3: return a * number();
      case 4: return a / number();
      case 5: return a % number();
      case 6: return a & number();
      case 7: return a << number();
      case 8: return a >> number();
      case 9: return a / b + a % b;
      case 10: return one_of(variables_).get();
      case 11: return input.load(a, a >= 0 && a < random_input_words, b) + input.load(b & (random_input_words - 1));
      case 12: return select(condition(), a, b);
      default: return computed_in(one_of(has_.dtypes), a, b);
    }
  }

  Value computed_in(DType dtype, const Value& a, const Value& b) {
    if (is_float(dtype)) {
      const Value x = cast(a & 15, dtype), y = cast(b & 7, dtype);
      return cast(below(2) == 0 ? fma(x, y, -x) : max(x, y) - x * y, DType::i32);
    }
    const Value x = cast(below(2) == 0 ? a : cast(a, DType::u32), dtype), y = cast(b, dtype);
    switch (below(4)) {
      case 0: return cast((x * 3) >> (size_of(dtype) * 2 + 1), DType::i32);
      case 1: return cast(x / 48, DType::i32);
      case 2: return cast(min(x, y) % y, DType::i32);
      default: return cast((x * y + x) >> (size_of(dtype) * 4), DType::i32);
    }
  }

  // Every value reaches the output, through the first variable.
  void note(const Value& value) {
    values_.push_back(value);
    variables_[0].set(variables_[0] * 31 + value);
  }

  // `together` says that the whole workgroup is here.
  void block(int depth, bool together) {
    const std::size_t values = values_.size(), variables = variables_.size();
    for (int left = depth == 0 ? 14 : 4; left > 0; --left) statement(depth, together);
    while (variables_.size() > variables) {
      note(variables_.back().get());
      variables_.pop_back();
    }
    values_.resize(values);
  }

  void statement(int depth, bool together) {
    const int choice = below(depth < 3 ? 12 : 8);
    if (choice == 0) return variables_.push_back(k_.variable(any()));
    if (choice <= 2) return variables_.back().set(variables_.back() + any());
    if (choice == 3 && together) return exchange();
    if (choice < 8) return note(expression());

    const bool stays_together = together && below(2) == 0;
    const auto inner = [&] { block(depth + 1, stays_together); };
    const Value test = stays_together ? (one_of(common_) & 1) == 0 : condition();
    const Value count = (stays_together ? one_of(common_) : any()) & 3;
    if (choice == 8) return k_.when(test, inner);
    if (choice == 9) return k_.when(test, inner, inner);
    if (choice == 10) return counted_loop(stays_together, count, inner);
    const Variable left = k_.variable(count);
    k_.loop_while([&] { return left > 0; }, [&] { inner(), left.set(left - 1); });
  }

  template <class F>
  void counted_loop(bool together, const Value& count, F inner) {
    const Value begin = together || below(2) == 0 ? k_.constant(DType::i32, 0) : k_.lane();
    k_.loop(begin, count * 16 + 5, together || below(2) == 0 ? Operand(16) : Operand(count + 16), [&](const Value& i) {
      values_.push_back(i);
      inner();
      values_.pop_back();
    });
  }

  void exchange() {
    const int choice = below(4);
    const Value value = any(), lane = any();
    if (choice == 0) return note(subgroup_sum(value) + subgroup_max(value));
    if (choice == 1 && has_.has_whole_subgroups) return note(shuffle(value, lane) + shuffle_xor(value, 5));
    board_.store(k_.thread(), value);
    k_.barrier();
    note(board_.load((k_.thread() + 17) % has_.threads));
    k_.barrier();
  }

  Random& random_;
  Builder& k_;
  const Ingredients& has_;
  Memory board_;
  std::vector<Value> values_, common_;  // The common ones are the same in the whole workgroup.
  std::vector<Variable> variables_;
};

}  // namespace

Value write_random_program(Random& random, Builder& k, const Ingredients& ingredients) {
  return Author(random, k, ingredients).write();
}

}  // namespace giz::conformance

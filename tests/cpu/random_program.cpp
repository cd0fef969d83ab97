// Writing random programs.
#include "tests/cpu/random_program.hpp"

#include <string>
#include <vector>

#include "tests/cpu/rig.hpp"

namespace giz::test {
namespace {

class Author {
 public:
  Author(std::uint32_t seed, int threads)
      : k_("random" + std::to_string(seed), threads), threads_(threads), choices_(noise(4096, seed)) {}

  Program write() {
    const Memory output = k_.output(DType::i32);
    input_ = k_.input(DType::i32);
    board_ = k_.shared(DType::i32, threads_);
    common_ = {k_.block(), k_.scalar(DType::i32)};
    values_ = {k_.thread(), k_.global_index(), k_.lane(), k_.subgroup(), common_[0], common_[1]};
    variables_.push_back(k_.variable(0));
    block(0, true);
    output.store(k_.global_index(), variables_[0]);
    return k_.finish();
  }

 private:
  int below(std::size_t count) { return static_cast<int>(choices_[used_++ % choices_.size()] % count); }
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
    switch (below(14)) {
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
      case 10: return cast((cast(a, DType::i64) * 3) >> 17, DType::i32);
      case 11: return cast(cast(cast(a, DType::u32), DType::i64) / 48, DType::i32);
      case 12: return one_of(variables_).get();
      default: return input_.load(a, a >= 0 && a < random_input_words, b) + input_.load(b & (random_input_words - 1));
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
    const Value value = any();
    if (choice == 0) return note(subgroup_sum(value) + subgroup_max(value));
    if (choice == 1 && threads_ % 16 == 0) return note(shuffle(value, any()) + shuffle_xor(value, 5));
    board_.store(k_.thread(), value);
    k_.barrier();
    note(board_.load((k_.thread() + 17) % threads_));
    k_.barrier();
  }

  Builder k_;
  int threads_;
  Words choices_;
  std::size_t used_ = 0;
  Memory input_, board_;
  std::vector<Value> values_, common_;  // The common ones are the same in the whole workgroup.
  std::vector<Variable> variables_;
};

}  // namespace

Program random_program(std::uint32_t seed, int threads) { return Author(seed, threads).write(); }

}  // namespace giz::test

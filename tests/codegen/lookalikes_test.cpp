// C++ that looks like CUDA and would mean something else. Each is paired with the spelling that is right.
#include <giz/kernel.hpp>

#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

#define EXPECT_TRAP(text, ...) EXPECT_TRUE(throws(Kind::usage, {"lookalikes_test.cpp", text}, [&] { __VA_ARGS__; }))
/// Whether the expression compiles, where `x` is a `Type`.
#define COMPILES(Type, ...) ([]<class T>(T*) { return requires(T x) { __VA_ARGS__; }; }(static_cast<Type*>(nullptr)))

class Lookalikes : public testing::Test {
 protected:
  Builder k{"sample", 64};
  Memory in = k.input(DType::f32), out = k.output(DType::f32);
  Value i = k.thread(), v = in.load(i);
};

TEST_F(Lookalikes, AValueDoesNotAdvanceInALoop) {
  EXPECT_TRAP("Variable", k.loop(0, 4, 1, [&](Value) { v = v + 1; }));
}

TEST_F(Lookalikes, NorDoesOneInAVectorOrInAWhileLoop) {
  std::vector<Value> sums = {v};
  EXPECT_TRAP("Variable", k.loop_while([&] { return sums[0] < 9; }, [&] { sums = {sums[0] * 2}; }));
}

TEST_F(Lookalikes, AValueThatABranchAssignsEndsWithIt) {
  const Value zero = k.constant(DType::f32, 0);
  k.when(v < 0, [&] {
    v = zero;
    out.store(i, v);
  });
  EXPECT_TRAP("select", out.store(i, v));
}

TEST_F(Lookalikes, ANameMayBeReusedWhereEachPassStartsItAfresh) {
  Value term = v;
  k.loop(0, 4, 1, [&](Value at) {
    term = in.load(at);
    term = term * 2;
    at = at + 1;
    out.store(at, term);
  });
  EXPECT_TRUE(k.finish());
}

TEST_F(Lookalikes, ACopyOfAVariableKeepsNoValue) {
  const Variable peak = k.variable(v), old = peak;  // NOLINT(performance-unnecessary-copy-initialization)
  peak.set(max(peak, 1));
  EXPECT_TRAP("get()", out.store(i, old - peak));

  const Variable previous = peak;  // NOLINT(performance-unnecessary-copy-initialization)
  EXPECT_TRAP("get()", k.loop_while([&] { return previous < 9; }, [&] { peak.set(peak + 1); }));
}

TEST_F(Lookalikes, ACopyOfAVariableStillReachesIt) {
  const Variable sum = k.variable(v);
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the copy is what is tested.
  const auto add = [](Variable to, const Value& term) { to.set(to + term); };
  const auto by_copy = [sum, this](Value at) { sum.set(sum + in.load(at)); };
  k.loop(0, 4, 1, std::cref(by_copy));
  k.loop(0, 4, 1, [&](Value at) { add(sum, in.load(at)); });
  out.store(i, sum);
  EXPECT_TRUE(k.finish());
}

TEST_F(Lookalikes, NothingIsPromoted) {
  EXPECT_TRAP("Cast the value to f32", return i / 4.0F);
  EXPECT_TRAP("Cast the value to f32", return max(i, 2.0));
  EXPECT_TRAP("wider dtype", return cast(i, DType::u8) << 8);
  EXPECT_TRAP("wider dtype", return cast(v, DType::f16) + 1e-12F);
  EXPECT_EQ((cast(i, DType::f32) / 4).dtype(), DType::f32);
}

TEST_F(Lookalikes, ReturnLeavesNoKernel) {
  EXPECT_TRAP("Builder::exit", k.when(i >= 9, [] { return; }));
}

TEST_F(Lookalikes, WhatWouldDoNothingDoesNotCompile) {
  EXPECT_TRUE(COMPILES(Value, x = x + 1));
  EXPECT_FALSE(COMPILES(Value, x += 1));
  EXPECT_FALSE(COMPILES(Memory, x.load(0) = x.load(1)));
  EXPECT_TRUE(COMPILES(Memory, x[0] = x[1]));
  EXPECT_FALSE(COMPILES(Element, x = 1));
  EXPECT_FALSE(COMPILES(Element, x += 1));
  EXPECT_FALSE(COMPILES(Variable, x ? 1 : 0));
  EXPECT_FALSE(COMPILES(Variable, x = x));
}

TEST_F(Lookalikes, TheRightSideOfAndCannotHideAnAtomic) {
  const Memory counter = k.output(DType::i32);
  EXPECT_TRAP("cannot be skipped", return i < 9 && counter.atomic_add(0, 1) == 0);
}

}  // namespace
}  // namespace giz::test

// A kernel's values and their arithmetic. Calling these records operations; nothing is computed until the kernel runs.
#pragma once

#include <giz/dtype.hpp>
#include <giz/kernel/handle.hpp>
#include <giz/list.hpp>
#include <giz/scalar.hpp>

#include <cstdint>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

namespace giz {

/// A line of the author's C++, which errors and reports name.
using Location = std::source_location;

/// One element, or one short vector, for each thread. It can be used until the end of the branch or loop that made it.
/// `p = p + 1` gives the C++ name to a new value, on the host. So inside a loop it is refused for a `p` from outside,
/// as is any use after a branch or loop of what was assigned in it: what changes on the device is a Variable.
class Value {
 public:
  Value() = default;
  Value(const Value&) = default;
  Value(Value&&) = default;
  // Only to a name: `memory.load(i) = x` would store nothing.
  Value& operator=(const Value&) & = default;
  Value& operator=(Value&&) & = default;
  template <class T>
  void operator+=(const T&) const = delete;  // Write `a = a + b`; in a loop or branch, `a.set(a + b)` on a Variable.

  /// That of each element.
  [[nodiscard]] DType dtype() const;
  /// 1, or the length of the vector.
  [[nodiscard]] int elements() const;

 private:
  friend detail::Access;
  detail::Handle handle_;
};

class Variable;

/// A Value, a Variable's current value, or a number that takes the dtype of what it meets. It notes the caller's line.
/// Nothing is promoted, so these are usage errors: values of different dtypes, numbers alone, a floating-point number
/// with an integer value, and a number that the dtype cannot hold or, in arithmetic, would round to 0 or infinity. A
/// single element that meets a vector is repeated.
class Operand {
 public:
  Operand(Value value, Location location = Location::current()) : value_(std::move(value)), location_(location) {}
  Operand(const Variable& variable, Location location = Location::current());
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number, Location location = Location::current()) : Operand(Scalar(number), location, true) {}

 private:
  friend detail::Access;
  Operand(Scalar number, Location location, bool is_number)
      : number_(number), is_number_(is_number), location_(location) {}

  Value value_;
  Scalar number_ = 0;
  bool is_number_ = false;
  Location location_;
};

/// The left side of && or ||. C++ makes it before it runs the right side, so it can note where that side starts.
class LeftOperand {
 public:
  LeftOperand(Operand operand);
  LeftOperand(const Value& value, Location location = Location::current()) : LeftOperand(Operand(value, location)) {}
  LeftOperand(const Variable& variable, Location location = Location::current())
      : LeftOperand(Operand(variable, location)) {}
  LeftOperand(bool flag, Location location = Location::current()) : LeftOperand(Operand(flag, location)) {}

 private:
  friend detail::Access;
  Operand operand_;
  std::uint32_t right_start_ = 0;
};

/// A thread's own value that can change, and so carry a result out of a branch or around a loop. Make one with
/// Builder::variable. It stands for its current value wherever an Operand does. A copy is the same variable, so
/// `auto old = sum;` keeps no value: using it after `sum.set` is refused. Write `sum.get()`.
class Variable {
 public:
  Variable() = default;
  Variable(Variable&&) = default;
  Variable(const Variable& other);
  Variable& operator=(const Variable&) = delete;  // Write `a.set(b)`.
  template <class T>
  void operator+=(const T&) const = delete;  // Write `a.set(a + b)`.

  /// What it holds at this point.
  [[nodiscard]] Value get(Location location = Location::current()) const;
  /// Changes it in the threads that reach this point. The dtype and the length stay.
  void set(Operand value) const;
  /// False for an empty handle.
  [[nodiscard]] bool has_value() const { return handle_.writer != nullptr; }

 private:
  friend detail::Access;
  detail::Handle handle_;
  /// For a copy: how often the variable had been set when this one was made, or last set it.
  mutable std::optional<std::uint32_t> sets_seen_;
};

// Integers wrap. / and % truncate as in C++; x / 0 and x % 0 are 0, and the lowest value / -1 is itself. f16 and bf16
// are computed in f32 and rounded after each operation. % takes integers only.
[[nodiscard]] Value operator+(Operand a, Operand b);
[[nodiscard]] Value operator-(Operand a, Operand b);
[[nodiscard]] Value operator*(Operand a, Operand b);
[[nodiscard]] Value operator/(Operand a, Operand b);
[[nodiscard]] Value operator%(Operand a, Operand b);
[[nodiscard]] Value operator-(Operand a);

// For integers and booleans.
[[nodiscard]] Value operator&(Operand a, Operand b);
[[nodiscard]] Value operator|(Operand a, Operand b);
[[nodiscard]] Value operator^(Operand a, Operand b);
[[nodiscard]] Value operator~(Operand a);

// For booleans. Where a single boolean on the left decides, the loads written on the right are skipped, as in C++. A
// store or an atomic there is refused. & and | evaluate both sides, and never branch.
[[nodiscard]] Value operator&&(LeftOperand a, Operand b);
[[nodiscard]] Value operator||(LeftOperand a, Operand b);
[[nodiscard]] Value operator!(Operand a);

// The count is taken modulo the width, but for 8 bits a number must be below it. Signed values shift their sign in.
[[nodiscard]] Value operator<<(Operand a, Operand count);
[[nodiscard]] Value operator>>(Operand a, Operand count);

// Beside a NaN only != holds.
[[nodiscard]] Value operator<(Operand a, Operand b);
[[nodiscard]] Value operator<=(Operand a, Operand b);
[[nodiscard]] Value operator>(Operand a, Operand b);
[[nodiscard]] Value operator>=(Operand a, Operand b);
[[nodiscard]] Value operator==(Operand a, Operand b);
[[nodiscard]] Value operator!=(Operand a, Operand b);

/// `condition ? then : otherwise`, with both computed first: guard a load with its own `when`. Two numbers give an i32,
/// or an f32 if either is floating-point.
[[nodiscard]] Value select(Operand condition, Operand then, Operand otherwise);
/// a * b + c, rounded once. Nothing else is ever fused.
[[nodiscard]] Value fma(Operand a, Operand b, Operand c);
/// NaN wins, and -0 is below +0.
[[nodiscard]] Value min(Operand a, Operand b);
[[nodiscard]] Value max(Operand a, Operand b);
/// The lowest integer stays itself.
[[nodiscard]] Value abs(Operand a);
/// Correctly rounded.
[[nodiscard]] Value sqrt(Operand a);
// To a whole number: down, up, and toward zero.
[[nodiscard]] Value floor(Operand a);
[[nodiscard]] Value ceil(Operand a);
[[nodiscard]] Value trunc(Operand a);
/// Ties go to even.
[[nodiscard]] Value round(Operand a);

/// For i32 and u32: the upper half of the 64-bit product.
[[nodiscard]] Value mul_high(Operand a, Operand b);
// For integers of 32 and 64 bits.
[[nodiscard]] Value leading_zeros(Operand a);
[[nodiscard]] Value popcount(Operand a);
/// Byte b is the one of the eight in `low` and `high` that bits 4b to 4b + 2 of `selector` number (prmt, v_perm).
[[nodiscard]] Value permute_bytes(Operand low, Operand high, Operand selector);
/// For i32: `sum` plus each of the four unsigned bytes of `a` times the signed one of `b` in its place (dp4a,
/// vpdpbusd). Some processors are faster where `a` comes straight from an `&` with a constant that leaves its bytes
/// small.
[[nodiscard]] Value dot_bytes(Operand a, Operand b, Operand sum);

// The hardware's approximations, for results that end in 16 bits. Their own bits differ between devices.
[[nodiscard]] Value fast_exp2(Operand a);
[[nodiscard]] Value fast_log2(Operand a);
[[nodiscard]] Value fast_reciprocal(Operand a);
[[nodiscard]] Value fast_rsqrt(Operand a);
[[nodiscard]] Value fast_tanh(Operand a);
/// `fma` for f16 and bf16, two elements at a time (HFMA2). Such hardware skips the rounding to f32.
[[nodiscard]] Value fast_fma(Operand a, Operand b, Operand c);

/// To a float: nearest even, and to an 8-bit one saturating. Float to integer: toward zero, saturating, and NaN gives
/// 0. Between integers: wraps. To boolean: whether it is not zero.
[[nodiscard]] Value cast(Operand a, DType dtype);
/// The same bits as another dtype. A narrower one gives more elements, lowest bits first, and a wider one fewer.
[[nodiscard]] Value bitcast(Operand a, DType dtype);

/// A vector that repeats one element.
[[nodiscard]] Value splat(Operand a, int elements);
/// The parts, which are single elements or vectors of one dtype, joined in order.
[[nodiscard]] Value pack(List<Value> parts, Location location = Location::current());
/// `count` elements of a vector, from `first`.
[[nodiscard]] Value extract(Operand vector, int first, int count = 1);

// Every thread of the subgroup (warp, wave, SIMD-group) must reach these. Sums are added as a tree, and all lanes get
// the same bits. Its size is Target::subgroup_size, which differs between devices and may be 1.
[[nodiscard]] Value subgroup_sum(Operand a);
[[nodiscard]] Value subgroup_min(Operand a);
[[nodiscard]] Value subgroup_max(Operand a);
// The sum over the lanes up to this one, and over those before it.
[[nodiscard]] Value subgroup_inclusive_sum(Operand a);
[[nodiscard]] Value subgroup_exclusive_sum(Operand a);
/// A u64 whose bit l is the condition of lane l.
[[nodiscard]] Value ballot(Operand condition);
/// Another lane's `a`. Lanes count modulo the subgroup size.
[[nodiscard]] Value shuffle(Operand a, Operand lane);
[[nodiscard]] Value shuffle_xor(Operand a, int mask);

// Every thread of the workgroup must reach these, and gets the same bits. The tree of a sum is the same on every
// device. They may take workgroup memory, one element for each subgroup, and are no `barrier`.
[[nodiscard]] Value workgroup_sum(Operand a);
[[nodiscard]] Value workgroup_min(Operand a);
[[nodiscard]] Value workgroup_max(Operand a);

}  // namespace giz

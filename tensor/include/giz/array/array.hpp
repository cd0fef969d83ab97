// Data on a device, and the operations on it.
#pragma once

#include <giz/array/axes.hpp>
#include <giz/array/integer.hpp>
#include <giz/array/shape.hpp>
#include <giz/array/tensor.hpp>
#include <giz/gpu.hpp>

#include <concepts>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace giz {

namespace detail {
struct ArrayData;
extern const HandleKind array_kind;
}  // namespace detail
class Subscript;
class Term;

enum class SortOrder : std::uint8_t { ascending, descending };

/// A shared handle to strided device memory. Operations check their arguments, queue their work and return at once.
/// Nothing is promoted and nothing moves by itself: mixed dtypes or devices are a usage error.
class Array {
 public:
  Array() = default;
  Array(const Array&) = default;
  Array(Array&&) noexcept = default;
  // Only a named handle can be assigned to: `x.slice(...) = y` would look like assign() and do nothing.
  Array& operator=(const Array&) & = default;
  Array& operator=(Array&&) & noexcept = default;
  ~Array() = default;

  /// Its contents are undefined.
  [[nodiscard]] static Array empty(const Gpu& gpu, DType dtype, Shape shape);
  /// The start of `buffer`, as a dense array. No copy.
  [[nodiscard]] static Array wrap(const Gpu& gpu, const Buffer& buffer, DType dtype, Shape shape);
  /// Every element is `value`, which must fit the dtype.
  [[nodiscard]] static Array full(const Gpu& gpu, DType dtype, Shape shape, Scalar value);
  [[nodiscard]] static Array zeros(const Gpu& gpu, DType dtype, Shape shape);
  [[nodiscard]] static Array ones(const Gpu& gpu, DType dtype, Shape shape);
  /// Ones on a diagonal, which lies above the main one if it is positive, and zeros elsewhere.
  [[nodiscard]] static Array eye(const Gpu& gpu, DType dtype, Integer rows, std::optional<Integer> columns = {},
                                 Integer diagonal = 0);
  /// 0, 1, ... count - 1.
  [[nodiscard]] static Array arange(const Gpu& gpu, DType dtype, Integer count);
  /// start, start + step, ... short of `stop`.
  [[nodiscard]] static Array arange(const Gpu& gpu, DType dtype, Scalar start, Scalar stop, Scalar step = 1);
  /// `count` evenly spaced floats from `start`. With `endpoint` the last is `stop`, and without it the next would be.
  [[nodiscard]] static Array linspace(const Gpu& gpu, DType dtype, double start, double stop, Integer count,
                                      bool endpoint = true);
  /// Floats with mean 0 and variance 1. A seed gives the same numbers wherever `exact_f32` holds.
  [[nodiscard]] static Array normal(const Gpu& gpu, DType dtype, Shape shape, std::uint64_t seed);
  template <std::floating_point T>
  static Array normal(const Gpu&, DType, Shape, T) = delete;  // The seed is no deviation: multiply the result.
  /// f32 in [0, 1), from the seed and from `counter`, which is one i32 on the device and is left as it is. A recording
  /// that adds to the counter gets new numbers at each replay.
  [[nodiscard]] static Array uniform(const Array& counter, Shape shape, std::uint64_t seed);

  // Where it lies, and what it holds.
  [[nodiscard]] Gpu gpu() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Shape shape() const;
  /// Whether the elements follow each other in row-major order.
  [[nodiscard]] bool dense() const;
  /// Exactly a dense array's elements, for the caller's own kernels, which must take them as this dtype. Never a copy.
  [[nodiscard]] Buffer buffer() const;
  /// False for an empty handle. There is no `operator bool`: `if (x)` and `!mask` would seem to test the elements.
  [[nodiscard]] bool has_value() const { return data_.peek() != nullptr; }
  /// Drops this handle now. Using it afterwards is a usage error.
  void dispose() { *this = Array(); }

  /// Waits for the array's work, and downloads it.
  [[nodiscard]] Tensor to_tensor() const;
  /// Starts that download, and returns at once.
  [[nodiscard]] Pending to_tensor_async() const;
  /// Waits for its only element, and gives it as Tensor::item does.
  template <HasDType T>
  [[nodiscard]] T item() const {
    return only_element().item<T>();
  }
  /// A copy on another device, or this array if it is there already.
  [[nodiscard]] Array on(const Gpu& gpu) const;

  // Views share the memory, and every operation takes them. A negative axis or bound counts from the end.

  /// One size may be -1, for whatever is left. It copies only when the strides force it.
  [[nodiscard]] Array reshape(Shape shape) const;
  /// Axis i of the result is axis order[i]. No order reverses the axes.
  [[nodiscard]] Array transpose(List<int> order = {}) const;
  /// Repeats axes of size 1, and adds axes in front.
  [[nodiscard]] Array broadcast_to(Shape shape) const;
  /// From `begin` up to `end`, which are clamped to the shape. Axes that they leave out are whole.
  [[nodiscard]] Array slice(List<std::int64_t> begin, List<std::int64_t> end) const;
  /// Equal parts. They are const so that `x.split(2, 0)[0] = y`, which would write nothing, does not compile.
  [[nodiscard]] const std::vector<Array> split(Integer parts, Integer axis) const;
  template <class T>
  void split(std::initializer_list<T>, Integer) const = delete;  // To cut at given places, use slice.

  /// A dense copy, or this array if it is dense. Either can be assigned to.
  [[nodiscard]] Array contiguous() const;
  /// Converts as giz::cast does in a kernel. To the same dtype it is this array.
  [[nodiscard]] Array cast(DType dtype) const;
  /// Overwrites the elements with `source`, which is broadcast and may overlap them. Every view sees the change. A
  /// broadcast view, or a reshape that had to copy, cannot be assigned to.
  void assign(const Array& source) const;

  // NumPy's indexing: see Subscript.

  /// Along the first axis. C++ reads `x[i, j]` as `x[j]`, so write `x.index({i, j})`.
  [[nodiscard]] Array operator[](const Subscript& subscript) const;
  template <class T>
  void operator[](std::initializer_list<T>) const = delete;  // A list of indices is an Array.
  [[nodiscard]] Array index(List<Subscript> subscripts) const;
  /// `x[subscripts] = source`, under the rules of `assign`. An element that is named twice gets the later value.
  void assign_at(List<Subscript> subscripts, const Term& source) const;
  /// `x[subscripts] += source`, where an element that is named twice gets both. The order of the additions is fixed.
  void add_at(List<Subscript> subscripts, const Term& source) const;

  // Indices have any integer dtype. One that is negative or too large reads zeros or writes nothing, and the next sync
  // is a `fault`.

  /// Picks along `axis`. `indices` has this array's rank, and the two broadcast on the other axes.
  [[nodiscard]] Array take_along(const Array& indices, Integer axis) const;
  /// Assigns slice i of `source` along `axis` to slice indices[i]. They have rank 1, and of equal ones the last counts.
  void assign_at(Integer axis, const Array& indices, const Array& source) const;

  // Elementwise, with NumPy's broadcasting. 16-bit floats are computed in f32 and rounded once. Integers wrap.

  // For floats and integers.
  [[nodiscard]] Array add(const Term& other) const;
  [[nodiscard]] Array sub(const Term& other) const;
  [[nodiscard]] Array mul(const Term& other) const;
  /// An integer to a negative power is 1 over the positive one, truncated.
  [[nodiscard]] Array pow(const Term& other) const;
  /// Rounds down. An integer divided by 0 gives 0.
  [[nodiscard]] Array floor_divide(const Term& other) const;
  /// What floor_divide leaves, with the divisor's sign.
  [[nodiscard]] Array remainder(const Term& other) const;
  /// NaN wins, here and in minimum and relu.
  [[nodiscard]] Array maximum(const Term& other) const;
  [[nodiscard]] Array minimum(const Term& other) const;
  [[nodiscard]] Array relu() const;
  [[nodiscard]] Array neg() const;
  [[nodiscard]] Array abs() const;
  [[nodiscard]] Array sign() const;
  [[nodiscard]] Array floor() const;
  [[nodiscard]] Array ceil() const;
  [[nodiscard]] Array trunc() const;
  /// Ties go to even.
  [[nodiscard]] Array round() const;

  // In place, under the rules of `assign`. <giz/array/elementwise.hpp> has the operators that make a new array.
  void operator+=(const Term& other) const;
  void operator-=(const Term& other) const;
  void operator*=(const Term& other) const;
  void operator/=(const Term& other) const;
  void operator%=(const Term& other) const;
  void operator&=(const Term& other) const;
  void operator|=(const Term& other) const;
  void operator^=(const Term& other) const;
  void operator<<=(const Term& other) const;
  void operator>>=(const Term& other) const;

  // For any dtype, giving booleans.
  [[nodiscard]] Array equal(const Term& other) const;
  [[nodiscard]] Array not_equal(const Term& other) const;
  [[nodiscard]] Array less(const Term& other) const;
  [[nodiscard]] Array less_equal(const Term& other) const;
  [[nodiscard]] Array greater(const Term& other) const;
  [[nodiscard]] Array greater_equal(const Term& other) const;

  // For booleans.
  [[nodiscard]] Array logical_and(const Term& other) const;
  [[nodiscard]] Array logical_or(const Term& other) const;
  [[nodiscard]] Array logical_not() const;

  // For floats. <giz/kernel/math.hpp> defines the functions and bounds their errors.
  [[nodiscard]] Array div(const Term& other) const;
  [[nodiscard]] Array atan2(const Term& other) const;
  [[nodiscard]] Array hypot(const Term& other) const;
  [[nodiscard]] Array exp() const;
  [[nodiscard]] Array expm1() const;
  [[nodiscard]] Array log() const;
  [[nodiscard]] Array log1p() const;
  [[nodiscard]] Array log2() const;
  [[nodiscard]] Array log10() const;
  [[nodiscard]] Array sqrt() const;
  [[nodiscard]] Array rsqrt() const;
  [[nodiscard]] Array cbrt() const;
  [[nodiscard]] Array erf() const;
  [[nodiscard]] Array sigmoid() const;
  [[nodiscard]] Array silu() const;
  [[nodiscard]] Array gelu() const;
  [[nodiscard]] Array gelu_tanh() const;
  [[nodiscard]] Array sin() const;
  [[nodiscard]] Array cos() const;
  [[nodiscard]] Array tan() const;
  [[nodiscard]] Array cot() const;
  [[nodiscard]] Array sec() const;
  [[nodiscard]] Array csc() const;
  [[nodiscard]] Array asin() const;
  [[nodiscard]] Array acos() const;
  [[nodiscard]] Array atan() const;
  [[nodiscard]] Array acot() const;
  [[nodiscard]] Array asec() const;
  [[nodiscard]] Array acsc() const;
  [[nodiscard]] Array sinh() const;
  [[nodiscard]] Array cosh() const;
  [[nodiscard]] Array tanh() const;
  [[nodiscard]] Array coth() const;
  [[nodiscard]] Array sech() const;
  [[nodiscard]] Array csch() const;
  [[nodiscard]] Array asinh() const;
  [[nodiscard]] Array acosh() const;
  [[nodiscard]] Array atanh() const;
  [[nodiscard]] Array acoth() const;
  [[nodiscard]] Array asech() const;
  [[nodiscard]] Array acsch() const;

  // Reductions of floats and integers. With `keep` the reduced axes stay, with size 1. Floats are added in f32 or f64,
  // as a tree that follows from the shape, the dtype and the Target.

  /// Over no elements it is 0. That of booleans, or of integers under 32 bits, is an i64. Other integers wrap.
  [[nodiscard]] Array sum(const Axes& axes = {}, bool keep = false) const;
  /// Over no elements it is 1. It has the dtype of `sum`.
  [[nodiscard]] Array prod(const Axes& axes = {}, bool keep = false) const;
  /// For floats. Over no elements it is NaN.
  [[nodiscard]] Array mean(const Axes& axes = {}, bool keep = false) const;
  /// For floats: the squared deviations from the mean, over their number less `correction`. NumPy's default is 0, and
  /// PyTorch's 1. It is NaN unless that leaves more than 0.
  [[nodiscard]] Array var(const Axes& axes = {}, bool keep = false, double correction = 0) const;
  /// The root of `var`.
  [[nodiscard]] Array std(const Axes& axes = {}, bool keep = false, double correction = 0) const;
  /// Whether every element, or some element, is other than 0. These two take booleans too.
  [[nodiscard]] Array all(const Axes& axes = {}, bool keep = false) const;
  [[nodiscard]] Array any(const Axes& axes = {}, bool keep = false) const;
  /// NaN wins. Over no elements this and the next three are a usage error.
  [[nodiscard]] Array max(const Axes& axes = {}, bool keep = false) const;
  [[nodiscard]] Array min(const Axes& axes = {}, bool keep = false) const;
  /// The i32 index of the first NaN, or else of the first largest element.
  [[nodiscard]] Array argmax(Axis axis = {}, bool keep = false) const;
  [[nodiscard]] Array argmin(Axis axis = {}, bool keep = false) const;
  // Several axes go in braces: in `sum(0, 1)` the 1 would pass for `keep`.
  void sum(const Axes&, int) const = delete;
  void prod(const Axes&, int) const = delete;
  void mean(const Axes&, int) const = delete;
  void var(const Axes&, int, double = 0) const = delete;
  void std(const Axes&, int, double = 0) const = delete;
  void all(const Axes&, int) const = delete;
  void any(const Axes&, int) const = delete;
  void max(const Axes&, int) const = delete;
  void min(const Axes&, int) const = delete;
  void argmax(Axis, int) const = delete;
  void argmin(Axis, int) const = delete;
  /// Each sum includes its own element, and has the dtype of `sum`. With no axis the result has rank 1.
  [[nodiscard]] Array cumsum(Axis axis = {}) const;

  /// Stable, with NaN as the largest number.
  [[nodiscard]] Array sort(Integer axis = -1, SortOrder order = SortOrder::ascending) const;
  /// The i32 indices that sort it.
  [[nodiscard]] Array argsort(Integer axis = -1, SortOrder order = SortOrder::ascending) const;
  /// The `k` largest along the last axis, descending, and their i32 indices. NaN is largest; ties keep their order.
  [[nodiscard]] std::pair<Array, Array> top_k(Integer k) const;

  // For floats. The norms work along the last axis; `weight` and `bias` have its size and this array's dtype.

  /// exp(x) over its sum along the axis.
  [[nodiscard]] Array softmax(Integer axis = -1) const;
  /// Its logarithm, which stays finite where it rounds to 0.
  [[nodiscard]] Array log_softmax(Integer axis = -1) const;
  /// (x - mean) / sqrt(variance + eps) * weight + bias.
  [[nodiscard]] Array layer_norm(const std::optional<Array>& weight = {}, const std::optional<Array>& bias = {},
                                 double eps = 1e-5) const;
  /// x / sqrt(mean(x * x) + eps) * weight.
  [[nodiscard]] Array rms_norm(const std::optional<Array>& weight = {}, double eps = 1e-5) const;

  /// [..., m, k] times [..., k, n]. The batch axes broadcast. Of rank 1, this is a row and `other` a column, and the
  /// result lacks that axis. Integers wrap.
  [[nodiscard]] Array matmul(const Array& other) const;

 private:
  friend detail::ArrayAccess;
  [[nodiscard]] Tensor only_element() const;

  detail::Watched<std::shared_ptr<const detail::ArrayData>, detail::array_kind> data_;
};

/// Waits for the array, and prints it as a Tensor.
std::ostream& operator<<(std::ostream& out, const Array& array);

/// An array, or a number. Beside floats a number is carried in f32, though a comparison rounds it to the array's dtype
/// first. Beside integers, one that the dtype cannot hold is a usage error. It is a parameter of the kernel, so a
/// new value compiles nothing.
class Term {
 public:
  Term(const Array& array) : array_(array) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Term(T number) : number_(number), is_number_(true) {}

 private:
  friend detail::ArrayAccess;
  Array array_;
  Scalar number_ = 0;
  bool is_number_ = false;
};

// add, sub, mul, div and neg. Either side may be a number.
[[nodiscard]] Array operator+(const Term& a, const Term& b);
[[nodiscard]] Array operator-(const Term& a, const Term& b);
[[nodiscard]] Array operator*(const Term& a, const Term& b);
[[nodiscard]] Array operator/(const Term& a, const Term& b);
[[nodiscard]] Array operator-(const Array& x);

/// `condition` is boolean. Two numbers give an i32, or an f32 if either is floating-point.
[[nodiscard]] Array where(const Array& condition, const Term& then, const Term& otherwise);
/// The parts, which differ in size along `axis` only, joined in a new array.
[[nodiscard]] Array concat(List<Array> parts, Integer axis);

}  // namespace giz

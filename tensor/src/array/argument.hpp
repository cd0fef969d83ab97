// Checking the arguments of an operation. No text is made unless a check fails.
#pragma once

#include "codegen/src/support/fail.hpp"
#include "tensor/src/array/data.hpp"

namespace giz::tensor {

/// An array as an operation received it, with the names that its errors use. It must not outlive the array.
///
///     const Argument x("linear", "x", input), w("linear", "w", weight);
///     x.expect_float();
///     w.expect_like(x);
///     if (w->size(-1) != x->size(-1)) w.refuse("has {} columns but `x` has {}", w->size(-1), x->size(-1));
class Argument {
 public:
  /// A usage error if the handle is empty, disposed, or being traced by `fuse`. With a `position`, the array is an item
  /// of the list `name`.
  Argument(std::string_view operation, std::string_view name, const Array& array, int position = -1)
      : Argument(operation, name, ArrayAccess::data(array), position) {
    if (data_->trace) refuse_traced();
  }
  /// For the operations that `fuse` can trace.
  [[nodiscard]] static Argument or_traced(std::string_view operation, std::string_view name, const Array& array,
                                          int position = -1) {
    return {operation, name, ArrayAccess::data(array), position};
  }
  /// For a question about `x` that no kernel's data depends on, and that a recording so need not know of.
  [[nodiscard]] static Argument described(std::string_view operation, const Array& x, bool may_be_traced = false) {
    const Argument argument(operation, "x", ArrayAccess::peek(x), -1);
    if (argument->trace && !may_be_traced) argument.refuse_traced();
    return argument;
  }

  const ArrayData& operator*() const { return *data_; }
  const ArrayData* operator->() const { return data_; }
  /// Such as "`w`" or "`parts[2]`".
  [[nodiscard]] std::string label() const;

  /// Any dtype but the 8-bit floats. The next two ask this as well.
  void expect_computable() const;
  void expect_float() const;
  /// f32, f16 or bf16.
  void expect_float_up_to_f32() const;
  /// A float or an integer.
  void expect_number() const;
  void expect_integer() const;
  void expect_dtype(DType dtype) const;
  void expect_same_dtype(const Argument& other) const;
  void expect_same_device(const Argument& other) const;
  /// The same device and dtype.
  void expect_like(const Argument& other) const;
  void expect_rank(int rank) const;
  void expect_rank_at_least(int rank) const;
  void expect_shape(const Shape& shape) const;
  /// An i32 can count its elements.
  void expect_countable() const;
  void expect_broadcasts_to(const Shape& shape) const;
  /// A write to each element is seen there, and there alone: none overlap, and they are no `detached` copy.
  void expect_writable() const;

  /// One of its axes, counted from the start. A negative `axis` counts from the end.
  [[nodiscard]] std::size_t axis(std::int64_t axis) const;
  /// The same for several, none of them twice.
  [[nodiscard]] AxisSet axes(const Axes& axes) const;
  /// What this and `shape`, that of the operands before it, broadcast to.
  [[nodiscard]] Shape broadcast_with(const Shape& shape) const;

  /// Throws the usage error "operation: `name` PROBLEM". End the problem with its remedy.
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<const Args&...> problem, const Args&... arguments) const {
    throw_usage("{}: {} {}", operation_, label(), formatted<Args...>(problem, arguments...));
  }

 private:
  Argument(std::string_view operation, std::string_view name, const ArrayData* data, int position)
      : operation_(operation), name_(name), data_(data), position_(position) {
    if (data_ == nullptr) refuse_empty();
  }
  [[noreturn]] void refuse_empty() const;
  [[noreturn]] void refuse_traced() const;

  std::string_view operation_, name_;
  const ArrayData* data_;
  int position_;
};

/// `axes` of an array of that rank, counted from the start and in their order. None may come twice.
[[nodiscard]] std::vector<std::size_t> resolve_axes(std::string_view operation, const Axes& axes, std::size_t rank);
/// The array that a Term is, or its number with rank 0. Either has the device and the dtype of `like`.
[[nodiscard]] Array array_like(std::string_view operation, std::string_view name, const Term& term,
                               const Argument& like);
/// A usage error unless `dtype` can hold the number.
void expect_fits(std::string_view operation, std::string_view name, const Scalar& number, DType dtype);
/// For an operation that must wait for data to know the size of its result: a usage error inside a recording.
void expect_may_wait(std::string_view operation, const Gpu& gpu);

/// A usage error if the handle is empty.
void expect_device(std::string_view operation, const Gpu& gpu);
/// A usage error unless `gpu` is a device that computes in `dtype`.
void expect_supported(std::string_view operation, const Gpu& gpu, DType dtype);

}  // namespace giz::tensor

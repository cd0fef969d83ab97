// What an Array is made of, and making one.
#pragma once

#include <giz/array/array.hpp>
#include <giz/array/fused.hpp>

#include <array>
#include <bitset>
#include <string_view>

namespace giz {
namespace tensor {

class Trace;

/// In elements, outermost first, and never negative. A broadcast axis has 0. That of an axis of size 1 means nothing.
using Strides = std::array<std::int64_t, Shape::max_rank>;

/// Some axes of an array, counted from the start.
using AxisSet = std::bitset<Shape::max_rank>;

/// The widest access that a kernel makes, in bytes. No greater alignment is kept track of.
inline constexpr int widest_access = 16;

}  // namespace tensor

namespace detail {

/// It never changes once an Array holds it. Reach it through tensor::Argument, which checks the handle.
struct ArrayData {
  Gpu gpu = {};
  /// All the memory that the array's views share.
  Buffer buffer = {};
  DType dtype = DType::f32;
  Shape shape = {};
  tensor::Strides strides = {};
  /// From the start of `buffer` to the first element, in elements.
  std::int64_t offset = 0;
  /// The buffer starts at a multiple of this many bytes.
  int buffer_alignment = tensor::widest_access;
  /// It is a copy where NumPy has a view or writes in place, so a write would not reach the array that it came from.
  bool detached = false;
  /// Inside `fuse` an array is a node of a trace, and has a dtype and nothing else.
  std::shared_ptr<tensor::Trace> trace = {};
  std::uint32_t node = 0;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  /// The size and the stride of an axis. A negative one counts from the end.
  [[nodiscard]] std::int64_t size(int axis) const { return shape[from_start(axis)]; }
  [[nodiscard]] std::int64_t stride(int axis) const { return strides[from_start(axis)]; }
  [[nodiscard]] bool dense() const;
  /// From the first element to just past the last, in elements; 0 if there are none.
  [[nodiscard]] std::int64_t span() const;
  /// The first element lies at a multiple of this many bytes: a power of two, up to `widest_access`.
  [[nodiscard]] int alignment() const;
  /// The span() of `buffer` from the first element, for a kernel that takes no offset.
  [[nodiscard]] Buffer from_first() const;

 private:
  [[nodiscard]] std::size_t from_start(int axis) const {
    return static_cast<std::size_t>(axis < 0 ? axis + rank() : axis);
  }
};

/// The library's way into its public handles.
struct ArrayAccess {
  static const ArrayData* data(const Array& array) { return array.data_.get().get(); }
  static const ArrayData* peek(const Array& array) { return array.data_.peek().get(); }
  static const void* watched(const Array& array) { return &array.data_.peek(); }
  static Array make(std::shared_ptr<const ArrayData> data) {
    Array array;
    array.data_.fill() = std::move(data);
    return array;
  }
  /// One of these two is null.
  static const Array* array(const Term& term) { return term.is_number_ ? nullptr : &term.array_; }
  static const Scalar* number(const Term& term) { return term.is_number_ ? &term.number_ : nullptr; }
  static FusedBody* body(const Fused& fused) { return fused.body_.get(); }
  static Fused make(std::shared_ptr<FusedBody> body) {
    Fused fused;
    fused.body_ = std::move(body);
    return fused;
  }
};

}  // namespace detail

namespace tensor {

using detail::ArrayAccess;
using detail::ArrayData;

/// For an array that the library made or has checked.
[[nodiscard]] inline const ArrayData& data_of(const Array& array) { return *ArrayAccess::data(array); }

/// A handle to `data`. To make a view, change a copy of an array's data and pass it here.
[[nodiscard]] Array make_array(ArrayData data);

/// A new dense array with undefined contents, for a result. Refuses a dtype that the device lacks and a shape that is
/// negative or too large, in the name of `operation`.
[[nodiscard]] Array new_array(std::string_view operation, const Gpu& gpu, DType dtype, const Shape& shape);

/// A dense array at the start of a buffer that is the device's, and large enough.
[[nodiscard]] Array dense_array(const Gpu& gpu, Buffer buffer, DType dtype, const Shape& shape);

/// The ArrayData::buffer_alignment of an array on `buffer`.
[[nodiscard]] int alignment_of(const Buffer& buffer);

}  // namespace tensor
}  // namespace giz

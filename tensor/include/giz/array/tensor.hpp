// Data on the host.
#pragma once

#include <giz/array/shape.hpp>
#include <giz/dtype.hpp>
#include <giz/list.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

namespace giz {

class Array;
class Gpu;

namespace detail {
struct ArrayAccess;
class PendingTensor;
}  // namespace detail

/// A C++ type that has a dtype. Of a plain `char` the sign is not known.
template <class T>
concept HasDType = std::is_arithmetic_v<T> && !std::same_as<T, char> && !std::same_as<T, long double>;

/// The dtype with the bits of `T`.
template <HasDType T>
[[nodiscard]] constexpr DType dtype_of() {
  using enum DType;
  constexpr DType integers[][2] = {{u8, i8}, {u16, i16}, {u32, i32}, {u64, i64}};
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  return std::same_as<T, bool> ? boolean : integers[std::countr_zero(sizeof(T))][std::is_signed_v<T>];
}

/// Dense, row-major elements in host memory. They never change, so copies share them.
class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  // Only a named handle can be assigned to: `x.to_tensor() = t` would look like an upload and do nothing.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  /// `bytes` holds exactly the elements, in the machine's byte order. A boolean is one byte, true unless it is 0.
  Tensor(DType dtype, Shape shape, std::vector<std::byte> bytes);
  /// An f32 of rank 1.
  [[nodiscard]] static Tensor from(List<float> values);
  /// Of rank 1, from a span, a vector or an array, in the dtype of its elements.
  template <std::ranges::contiguous_range R>
    requires HasDType<std::ranges::range_value_t<R>>
  [[nodiscard]] static Tensor from(const R& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    return {dtype_of<std::ranges::range_value_t<R>>(), {std::ranges::size(values)}, {bytes.begin(), bytes.end()}};
  }
  /// An i32 of rank 1.
  [[nodiscard]] static Tensor from_ints(List<std::int32_t> values);
  // Nested braces give no axes: `{{1}, {2}}` would pass for `{1, 2}`. Use reshape.
  template <class T>
  static Tensor from(std::initializer_list<std::initializer_list<T>>) = delete;
  template <class T>
  static Tensor from_ints(std::initializer_list<std::initializer_list<T>>) = delete;

  /// One size may be -1, for whatever is left.
  [[nodiscard]] Tensor reshape(Shape shape) const;
  /// Converts as Array::cast does, between all dtypes.
  [[nodiscard]] Tensor cast(DType dtype) const;

  // What it holds.
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Shape shape() const;
  /// The elements as they lie. A temporary gives a vector, so that nothing dangles.
  [[nodiscard]] std::span<const std::byte> bytes() const&;
  [[nodiscard]] std::vector<std::byte> bytes() &&;
  /// The elements of any dtype, converted as by cast().
  [[nodiscard]] std::vector<float> floats() const;
  [[nodiscard]] std::vector<std::int64_t> ints() const;
  /// Its only element. A float takes any, by rounding; one that an integer or a bool cannot hold is a usage error.
  template <HasDType T>
  [[nodiscard]] T item() const {
    T element = {};
    read_item(dtype_of<T>(), &element);
    return element;
  }

  /// A copy on the device. It waits for no kernel. A dtype that the device lacks is refused, never widened.
  [[nodiscard]] Array on(const Gpu& gpu) const;

  /// False for an empty handle.
  [[nodiscard]] bool has_value() const { return bytes_ != nullptr; }

 private:
  void expect_valid(std::string_view operation) const;
  void read_item(DType dtype, void* element) const;

  DType dtype_ = DType::f32;
  Shape shape_;
  std::shared_ptr<std::vector<std::byte>> bytes_;
};

/// The dtype, the shape and the values. Long axes are shortened.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

/// A download under way. It holds what the array held when the download was asked for.
class Pending {
 public:
  Pending() = default;
  /// Whether get() would return without waiting for the device.
  [[nodiscard]] bool ready() const;
  /// Waits, if it must. It may be called again.
  [[nodiscard]] Tensor get() const;
  /// False for an empty handle.
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend Array;
  std::shared_ptr<detail::PendingTensor> state_;
};

}  // namespace giz

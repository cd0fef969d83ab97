// How Python's numbers and sequences become the library's small argument types.
#pragma once

#include "python/src/precompiled.hpp"
// After Python.h.
#include <giz/array/array.hpp>
#include <giz/array/fused.hpp>
#include <giz/array/per_axis.hpp>

namespace giz::python {

namespace nb = nanobind;

/// A `device` argument: a Gpu, a selection such as "cuda:1", or None for the default device.
struct Device {
  /// Opens it if it must, and keeps it open until Python exits. It needs no GIL.
  [[nodiscard]] Gpu get() const;
  /// The same, with `usual` for None.
  [[nodiscard]] Gpu get(const Gpu& usual) const { return gpu || name ? get() : usual; }

  Gpu gpu = {};
  std::optional<std::string> name = {};
};

/// An array, which it borrows, or a Python number.
struct ArrayOrNumber {
  [[nodiscard]] Term term() const;

  const Array* array = nullptr;
  Scalar number = 0;
  /// A number's: boolean, i64 or f32.
  DType kind = DType::f32;
};

// Each gives nothing for an object of another type.
[[nodiscard]] std::optional<ArrayOrNumber> to_number(nb::handle object) noexcept;
[[nodiscard]] std::optional<ArrayOrNumber> to_array_or_number(nb::handle object) noexcept;
[[nodiscard]] std::optional<Scalar> to_scalar(nb::handle object) noexcept;
[[nodiscard]] std::optional<Term> to_term(nb::handle object) noexcept;
/// One past 63 bits stays too large.
[[nodiscard]] std::optional<Integer> to_integer(nb::handle object) noexcept;
[[nodiscard]] std::optional<Axis> to_axis(nb::handle object) noexcept;
[[nodiscard]] std::optional<Device> to_device(nb::handle object) noexcept;
/// It borrows the function, and traces it at each use.
[[nodiscard]] std::optional<Fused> to_fused(nb::handle object) noexcept;
// These take one integer or a sequence.
[[nodiscard]] std::optional<Axes> to_axes(nb::handle object) noexcept;
[[nodiscard]] std::optional<PerAxis> to_per_axis(nb::handle object) noexcept;
[[nodiscard]] std::optional<std::vector<std::int64_t>> to_integers(nb::handle object) noexcept;

[[nodiscard]] nb::object to_tuple(const Shape& shape);

/// nanobind's caster for an argument that `convert` makes. That is a `Stored`, which becomes a `T` only in the call,
/// where it may throw.
template <class T, auto convert, class Stored = T>
struct ArgumentCaster {
  using Value = T;
  template <class>
  using Cast = T;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle object, std::uint32_t, nb::detail::cleanup_list*) noexcept {
    stored = convert(object);
    return stored.has_value();
  }
  explicit operator T() { return T(std::move(*stored)); }

  std::optional<Stored> stored;
};

}  // namespace giz::python

namespace nanobind::detail {

#define GIZ_CASTER(type, convert, name)                                                \
  template <>                                                                          \
  struct type_caster<type> : giz::python::ArgumentCaster<type, giz::python::convert> { \
    static constexpr auto Name = name;                                                 \
  }
GIZ_CASTER(giz::Scalar, to_scalar, const_name("float"));
GIZ_CASTER(giz::Term, to_term, const_name<giz::Array>() + const_name(" | float"));
GIZ_CASTER(giz::python::ArrayOrNumber, to_array_or_number, const_name<giz::Array>() + const_name(" | float"));
GIZ_CASTER(giz::Integer, to_integer, const_name("int"));
GIZ_CASTER(giz::Axis, to_axis, const_name("int"));
GIZ_CASTER(giz::Axes, to_axes, const_name("int | collections.abc.Sequence[int]"));
GIZ_CASTER(giz::PerAxis, to_per_axis, const_name("int | collections.abc.Sequence[int]"));
GIZ_CASTER(giz::python::Device, to_device, const_name<giz::Gpu>() + const_name(" | str"));
GIZ_CASTER(giz::Fused, to_fused,
           const_name("collections.abc.Callable[..., ") + const_name<giz::Array>() + const_name("]"));
#undef GIZ_CASTER

template <>
struct type_caster<giz::Shape>
    : giz::python::ArgumentCaster<giz::Shape, giz::python::to_integers, std::vector<std::int64_t>> {
  static constexpr auto Name = io_name("int | collections.abc.Sequence[int]", "tuple[int, ...]");
  static handle from_cpp(const giz::Shape& shape, rv_policy, cleanup_list*) noexcept {
    return giz::python::to_tuple(shape).release();
  }
};

/// The caster owns the items for the length of the call.
template <class T>
struct type_caster<giz::List<T>> : type_caster<std::vector<T>> {
  template <class>
  using Cast = giz::List<T>;
  explicit operator giz::List<T>() { return this->value; }
};

}  // namespace nanobind::detail

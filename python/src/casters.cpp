#include "python/src/casters.hpp"

namespace giz::python {
namespace {

/// What `make` gives, or nothing if Python raises on the way.
template <class F>
auto unless_raised(F make) noexcept -> decltype(make()) {
  try {
    return make();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

/// One that 64 bits cannot hold is the nearest double.
Scalar whole_number(nb::handle number) {
  if (std::int64_t value = 0; nb::try_cast(number, value)) return value;
  if (std::uint64_t value = 0; nb::try_cast(number, value)) return value;
  return static_cast<double>(nb::float_(number));
}

}  // namespace

Term ArrayOrNumber::term() const {
  if (array != nullptr) return *array;
  if (number.is_real()) return number.to_double();
  if (number.fits(DType::i64)) return static_cast<std::int64_t>(number.bits(DType::i64));
  return number.bits(DType::u64);
}

std::optional<ArrayOrNumber> to_number(nb::handle object) noexcept {
  return unless_raised([&]() -> std::optional<ArrayOrNumber> {
    if (PyFloat_Check(object.ptr())) return ArrayOrNumber{.number = PyFloat_AsDouble(object.ptr())};
    if (PyBool_Check(object.ptr())) return ArrayOrNumber{.number = object.ptr() == Py_True, .kind = DType::boolean};
    if (PyLong_Check(object.ptr())) return ArrayOrNumber{.number = whole_number(object), .kind = DType::i64};
    if (!nb::isinstance(object, nb::module_::import_("numpy").attr("generic"))) return std::nullopt;
    const nb::object plain = object.attr("item")();
    return plain.type().is(object.type()) ? std::nullopt : to_number(plain);
  });
}

std::optional<ArrayOrNumber> to_array_or_number(nb::handle object) noexcept {
  if (Array* array = nullptr; nb::try_cast(object, array, false) && array != nullptr) return {{.array = array}};
  return to_number(object);
}

std::optional<Scalar> to_scalar(nb::handle object) noexcept {
  const std::optional<ArrayOrNumber> given = to_number(object);
  return given ? std::optional(given->number) : std::nullopt;
}

std::optional<Term> to_term(nb::handle object) noexcept {
  const std::optional<ArrayOrNumber> given = to_array_or_number(object);
  return given ? std::optional(given->term()) : std::nullopt;
}

std::optional<Integer> to_integer(nb::handle object) noexcept {
  if (PyBool_Check(object.ptr()) || PyIndex_Check(object.ptr()) == 0) return std::nullopt;
  const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (value != -1 || PyErr_Occurred() == nullptr) return Integer(value);
  PyErr_Clear();
  return std::nullopt;
}

std::optional<std::vector<std::int64_t>> to_integers(nb::handle object) noexcept {
  return unless_raised([&]() -> std::optional<std::vector<std::int64_t>> {
    if (const std::optional<Integer> only = to_integer(object)) return std::vector{only->value()};
    if (PySequence_Check(object.ptr()) == 0 || PyUnicode_Check(object.ptr())) return std::nullopt;
    std::vector<std::int64_t> all;
    for (const nb::handle item : object) {
      const std::optional<Integer> number = to_integer(item);
      if (!number) return std::nullopt;
      all.push_back(number->value());
    }
    return all;
  });
}

std::optional<Axis> to_axis(nb::handle object) noexcept {
  if (object.is_none()) return Axis();
  const std::optional<Integer> axis = to_integer(object);
  return axis ? std::optional<Axis>(*axis) : std::nullopt;
}

std::optional<Axes> to_axes(nb::handle object) noexcept {
  if (object.is_none()) return Axes();
  const std::optional<std::vector<std::int64_t>> axes = to_integers(object);
  return axes ? std::optional<Axes>(*axes) : std::nullopt;
}

std::optional<PerAxis> to_per_axis(nb::handle object) noexcept {
  if (object.is_none()) return PerAxis();
  const std::optional<std::vector<std::int64_t>> numbers = to_integers(object);
  return numbers ? std::optional<PerAxis>(*numbers) : std::nullopt;
}

std::optional<Device> to_device(nb::handle object) noexcept {
  Device device;
  if (object.is_none() || nb::try_cast(object, device.gpu) || nb::try_cast(object, device.name)) return device;
  return std::nullopt;
}

nb::object to_tuple(const Shape& shape) {
  nb::list sizes;
  for (const std::int64_t size : shape) sizes.append(size);
  return nb::tuple(sizes);
}

}  // namespace giz::python

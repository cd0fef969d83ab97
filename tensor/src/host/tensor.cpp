// Host tensors, and converting their elements. No result depends on the thread's rounding or flush mode.
#include <cmath>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/host/elements.hpp"

namespace giz {
namespace {

/// Toward zero and saturating. NaN gives 0.
std::uint64_t float_to_integer(double real, DType to) {
  if (std::isnan(real)) return 0;
  const bool has_sign = is_signed_integer(to);
  const int digits = static_cast<int>(8 * size_of(to)) - (has_sign ? 1 : 0);
  const std::uint64_t highest = UINT64_MAX >> (64 - digits);
  const double beyond = std::ldexp(1.0, digits);
  if (real >= beyond) return highest;
  if (real >= 0) return static_cast<std::uint64_t>(real);
  if (!has_sign) return 0;
  return real <= -beyond ? ~highest : static_cast<std::uint64_t>(static_cast<std::int64_t>(real));
}

/// Bits above those of `to` may be set.
std::uint64_t convert(std::uint64_t bits, DType from, DType to) {
  if (is_float(from)) {
    if (is_float(to)) return convert_float(bits, from, to);
    if (to == DType::boolean) return bits << (65 - 8 * size_of(from)) != 0 ? 1 : 0;
    return float_to_integer(std::bit_cast<double>(convert_float(bits, from, DType::f64)), to);
  }
  if (to == DType::boolean) return bits != 0 ? 1 : 0;
  const bool negative = is_signed_integer(from) && tensor::sign_extended(bits, from) < 0;
  if (negative) bits = static_cast<std::uint64_t>(tensor::sign_extended(bits, from));
  return is_float(to) ? round_to_float(to, negative, negative ? 0 - bits : bits) : bits;
}

template <class From, class To>
void convert_each(std::span<const std::byte> source, std::byte* target, To (*function)(From)) {
  for (std::size_t at = 0; at < source.size(); at += sizeof(From), target += sizeof(To)) {
    From element;
    std::memcpy(&element, &source[at], sizeof element);
    const To converted = function(element);
    std::memcpy(target, &converted, sizeof converted);
  }
}

void convert_all(std::span<const std::byte> source, DType from, std::byte* target, DType to) {
  if (source.empty()) return;
  if (from == to) {
    std::memcpy(target, source.data(), source.size());
  } else if (from == DType::bf16 && to == DType::f32) {  // These three are what weights go through.
    convert_each(source, target, bf16_to_float);
  } else if (from == DType::f16 && to == DType::f32) {
    convert_each(source, target, f16_to_float);
  } else if (from == DType::f32 && to == DType::bf16) {
    convert_each(source, target, float_to_bf16);
  } else {
    const auto step = static_cast<std::size_t>(size_of(from)), size = static_cast<std::size_t>(size_of(to));
    for (std::size_t at = 0; at < source.size(); at += step, target += size) {
      const std::uint64_t bits = convert(tensor::load_bits(&source[at], from), from, to);
      std::memcpy(target, &bits, size);
    }
  }
}

template <class T>
std::vector<T> elements_as(const Tensor& tensor, DType dtype) {
  std::vector<T> elements(static_cast<std::size_t>(tensor.shape().elements()));
  convert_all(tensor.bytes(), tensor.dtype(), std::as_writable_bytes(std::span(elements)).data(), dtype);
  return elements;
}

template <class T>
Tensor from_elements(DType dtype, List<T> values) {
  const std::span bytes = std::as_bytes(std::span(values.data(), values.size()));
  return {dtype, {static_cast<std::int64_t>(values.size())}, {bytes.begin(), bytes.end()}};
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape, std::vector<std::byte> bytes) : dtype_(dtype), shape_(shape) {
  const std::int64_t needed = tensor::checked_bytes("Tensor", dtype, shape);
  if (std::ssize(bytes) != needed)
    throw_usage("Tensor: `bytes` has {} bytes, but {} {} takes {}.", bytes.size(), name_of(dtype), shape.to_string(),
                needed);
  bytes_ = std::make_shared<std::vector<std::byte>>(std::move(bytes));
}

Tensor Tensor::from(List<float> values) { return from_elements(DType::f32, values); }
Tensor Tensor::from_ints(List<std::int32_t> values) { return from_elements(DType::i32, values); }

void Tensor::expect_valid(std::string_view operation) const {
  if (!bytes_) throw_usage("{}: the Tensor is empty: it was never set, or was moved from.", operation);
}

Tensor Tensor::reshape(Shape shape) const {
  expect_valid("reshape");
  Tensor reshaped = *this;
  reshaped.shape_ = tensor::resolve_reshape(shape_, shape);
  static_cast<void>(tensor::checked_bytes("reshape", dtype_, reshaped.shape_));
  return reshaped;
}

Tensor Tensor::cast(DType dtype) const {
  expect_valid("cast");
  if (dtype == dtype_) return *this;
  std::vector<std::byte> converted(static_cast<std::size_t>(tensor::checked_bytes("cast", dtype, shape_)));
  convert_all(*bytes_, dtype_, converted.data(), dtype);
  return {dtype, shape_, std::move(converted)};
}

DType Tensor::dtype() const {
  expect_valid("dtype");
  return dtype_;
}

Shape Tensor::shape() const {
  expect_valid("shape");
  return shape_;
}

std::span<const std::byte> Tensor::bytes() const& {
  expect_valid("bytes");
  return *bytes_;
}

std::vector<std::byte> Tensor::bytes() && {
  expect_valid("bytes");
  const std::shared_ptr<std::vector<std::byte>> taken = std::move(bytes_);
  if (taken.use_count() == 1) return std::move(*taken);
  return *taken;
}

std::vector<float> Tensor::floats() const {
  expect_valid("floats");
  return elements_as<float>(*this, DType::f32);
}

void Tensor::read_item(DType dtype, void* element) const {
  expect_valid("item");
  if (shape_.elements() != 1)
    throw_usage("item: the Tensor has the shape {}, but must have one element.", shape_.to_string());
  if (!is_float(dtype)) {
    const Scalar number = is_float(dtype_)            ? Scalar(elements_as<double>(*this, DType::f64)[0])
                          : is_signed_integer(dtype_) ? Scalar(elements_as<std::int64_t>(*this, DType::i64)[0])
                                                      : Scalar(elements_as<std::uint64_t>(*this, DType::u64)[0]);
    if (!number.fits(dtype))
      throw_usage("item: the element is {}, which {} cannot hold. Ask for a type that can, or cast it first.",
                  number.to_string(), name_of(dtype));
  }
  const std::uint64_t bits = convert(tensor::load_bits(bytes_->data(), dtype_), dtype_, dtype);
  std::memcpy(element, &bits, static_cast<std::size_t>(size_of(dtype)));
}

std::vector<std::int64_t> Tensor::ints() const {
  expect_valid("ints");
  return elements_as<std::int64_t>(*this, DType::i64);
}

}  // namespace giz

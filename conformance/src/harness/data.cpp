// Host elements of any dtype, for the inputs and results of cases.
#include "conformance/src/harness/data.hpp"

#include <bit>
#include <cstring>
#include <span>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "tensor/src/host/elements.hpp"

namespace giz::conformance {

using tensor::sign_extended;

Data::Data(DType dtype, std::int64_t count) : dtype_(dtype), bytes_(static_cast<std::size_t>(count * size_of(dtype))) {}

Data::Data(DType dtype, std::vector<std::byte> bytes) : dtype_(dtype), bytes_(std::move(bytes)) {}

Data::Data(const std::vector<float>& floats) : dtype_(DType::f32) {
  const auto bytes = std::as_bytes(std::span(floats));
  bytes_.assign(bytes.begin(), bytes.end());
}

Data Data::of(DType dtype, List<double> numbers) {
  Data data(dtype, std::ssize(numbers));
  std::int64_t at = 0;
  for (const double number : numbers) data.set_number(at++, number);
  return data;
}

std::size_t Data::offset_of(std::int64_t at) const {
  const auto offset = static_cast<std::size_t>(at * size_of(dtype_));
  if (offset >= bytes_.size()) throw_usage("Data: element {} is asked for, but there are {}", at, size());
  return offset;
}

std::uint64_t Data::bits(std::int64_t at) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes_[offset_of(at)], static_cast<std::size_t>(size_of(dtype_)));
  return bits;
}

void Data::set_bits(std::int64_t at, std::uint64_t bits) {
  std::memcpy(&bytes_[offset_of(at)], &bits, static_cast<std::size_t>(size_of(dtype_)));
}

double Data::number(std::int64_t at) const {
  const std::uint64_t raw = bits(at);
  switch (dtype_) {
    case DType::f8_e4m3:
    case DType::f8_e5m2: return std::bit_cast<double>(convert_float(raw, dtype_, DType::f64));
    case DType::f16: return f16_to_float(static_cast<std::uint16_t>(raw));
    case DType::bf16: return bf16_to_float(static_cast<std::uint16_t>(raw));
    case DType::f32: return std::bit_cast<float>(static_cast<std::uint32_t>(raw));
    case DType::f64: return std::bit_cast<double>(raw);
    default:
      return is_signed_integer(dtype_) ? static_cast<double>(sign_extended(raw, dtype_)) : static_cast<double>(raw);
  }
}

void Data::set_number(std::int64_t at, double number) { set_bits(at, Scalar(number).bits(dtype_)); }

std::vector<double> Data::numbers() const {
  std::vector<double> all;
  all.reserve(static_cast<std::size_t>(size()));
  for (std::int64_t at = 0, count = size(); at < count; ++at) all.push_back(number(at));
  return all;
}

Data Data::slice(std::int64_t first, std::int64_t count) const {
  if (first < 0 || count < 0 || first + count > size())
    throw_usage("Data: {} elements from {} are asked for, but there are {}", count, first, size());
  const auto begin = bytes_.begin() + first * size_of(dtype_);
  return {dtype_, std::vector<std::byte>(begin, begin + count * size_of(dtype_))};
}

std::string Data::describe(std::int64_t at) const {
  const std::uint64_t raw = bits(at);
  const std::string value = is_float(dtype_)            ? formatted("{:.9g}", number(at))
                            : is_signed_integer(dtype_) ? formatted("{}", sign_extended(raw, dtype_))
                                                        : formatted("{}", raw);
  return formatted("{} (0x{:0{}x})", value, raw, 2 * size_of(dtype_));
}

Buffer upload(const Gpu& gpu, const Data& data) { return gpu.upload_bytes(data.bytes()); }

Data download(const Gpu& gpu, const Buffer& buffer, DType dtype) { return {dtype, gpu.download_bytes(buffer)}; }

Random::Random(std::string_view seed) {
  for (const char letter : seed) state_ = next() ^ static_cast<unsigned char>(letter);
}

// SplitMix64. The standard library's distributions differ between implementations.
std::uint64_t Random::next() {
  std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
  mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
  return mixed ^ mixed >> 31;
}

Data Random::bits(DType dtype, std::int64_t count) {
  Data data(dtype, count);
  for (std::int64_t at = 0; at < count; ++at) data.set_bits(at, dtype == DType::boolean ? next() & 1 : next());
  return data;
}

Data Random::uniform(DType dtype, std::int64_t count, double low, double high) {
  Data data(dtype, count);
  for (std::int64_t at = 0; at < count; ++at)
    data.set_number(at, low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53);
  return data;
}

Data Random::integers(DType dtype, std::int64_t count, std::int64_t low, std::int64_t high) {
  Data data(dtype, count);
  const auto choices = static_cast<std::uint64_t>(high - low) + 1;
  for (std::int64_t at = 0; at < count; ++at)
    data.set_bits(at, Scalar(low + static_cast<std::int64_t>(next() % choices)).bits(dtype));
  return data;
}

}  // namespace giz::conformance

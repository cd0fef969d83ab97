// Host elements of any dtype, for the inputs and results of cases.
#pragma once

#include <giz/gpu.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace giz::conformance {

class Data {
 public:
  Data() = default;
  /// Zeros.
  Data(DType dtype, std::int64_t count);
  Data(DType dtype, std::vector<std::byte> bytes);
  Data(const std::vector<float>& floats);
  /// From a Tensor.
  template <class T>
    requires requires(const T& tensor) { tensor.shape(); }
  Data(const T& tensor) : Data(tensor.dtype(), std::vector<std::byte>(tensor.bytes().begin(), tensor.bytes().end())) {}

  /// Floats round to nearest even; an integer dtype must hold each number.
  [[nodiscard]] static Data of(DType dtype, List<double> numbers);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::int64_t size() const { return std::ssize(bytes_) / size_of(dtype_); }
  [[nodiscard]] const std::vector<std::byte>& bytes() const { return bytes_; }
  [[nodiscard]] std::vector<std::byte>& bytes() { return bytes_; }

  /// An element's bits, with zeros above them.
  [[nodiscard]] std::uint64_t bits(std::int64_t at) const;
  void set_bits(std::int64_t at, std::uint64_t bits);
  [[nodiscard]] double number(std::int64_t at) const;
  void set_number(std::int64_t at, double number);
  [[nodiscard]] std::vector<double> numbers() const;
  [[nodiscard]] Data slice(std::int64_t first, std::int64_t count) const;

  /// "1.5 (0x3fc00000)".
  [[nodiscard]] std::string describe(std::int64_t at) const;

 private:
  [[nodiscard]] std::size_t offset_of(std::int64_t at) const;

  DType dtype_ = DType::u8;
  std::vector<std::byte> bytes_;
};

[[nodiscard]] Buffer upload(const Gpu& gpu, const Data& data);
[[nodiscard]] Data download(const Gpu& gpu, const Buffer& buffer, DType dtype);

/// The same numbers for the same seed, on every platform.
class Random {
 public:
  explicit Random(std::string_view seed);

  [[nodiscard]] std::uint64_t next();
  /// Every bit pattern alike: for floats, all magnitudes and some NaNs. Booleans are 0 or 1.
  [[nodiscard]] Data bits(DType dtype, std::int64_t count);
  /// Floats, evenly from [low, high] before they are rounded.
  [[nodiscard]] Data uniform(DType dtype, std::int64_t count, double low = -1, double high = 1);
  /// Whole numbers from low to high inclusive, in any dtype.
  [[nodiscard]] Data integers(DType dtype, std::int64_t count, std::int64_t low, std::int64_t high);

 private:
  std::uint64_t state_ = 0;
};

}  // namespace giz::conformance

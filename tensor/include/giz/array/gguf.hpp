// Models in GGUF files. A file that is missing or damaged is a `file` error that names it and the cause.
#pragma once

#include <giz/array/quantized.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace giz {

namespace detail {
struct GgufContents;
}

/// A value of the metadata; take it with `std::get`. Writers differ in their widths, so every integer is an int64_t
/// unless it is too large for one, and every float a double. An array of numbers or booleans is a Tensor of rank 1.
struct GgufValue : std::variant<bool, std::int64_t, std::uint64_t, double, std::string, Tensor,
                                std::vector<std::string>, std::vector<GgufValue>> {
  using variant::variant;
};

using GgufMetadata = std::map<std::string, GgufValue>;

/// What a file says of a tensor.
struct GgufTensorInfo {
  /// GGUF's name for it, such as "F16" or "Q4_K".
  std::string type = {};
  /// Outermost first, as an array's is. The file lists the sizes the other way round.
  Shape shape = {};
  /// Whether its elements lie in blocks.
  bool is_quantized = false;
};

/// Opening reads and checks the headers alone, and keeps the files open.
class Gguf {
 public:
  Gguf() = default;
  /// A file, or any part of a model that is split into `NAME-00001-of-00003.gguf` and so on.
  explicit Gguf(const std::filesystem::path& path);

  /// Sorted.
  [[nodiscard]] std::vector<std::string> names() const;
  /// That of the first part. A temporary gives a copy, so that nothing dangles.
  [[nodiscard]] const GgufMetadata& metadata() const&;
  [[nodiscard]] GgufMetadata metadata() &&;
  /// Reads no data, and answers for every type. Here and below, a name that it lacks is an error.
  [[nodiscard]] GgufTensorInfo info(std::string_view name) const;
  /// Reads one that is not quantized to the host.
  [[nodiscard]] Tensor tensor(std::string_view name) const;
  /// Reads one that is not quantized straight into device memory.
  [[nodiscard]] Array array(const Gpu& gpu, std::string_view name) const;
  /// Reads a part of one that is not quantized, as SafeTensors::load_into does.
  void load_into(const Array& target, std::string_view name, List<std::int64_t> begin) const;
  /// Reads one of Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K, Q6_K or MXFP4, which stays packed. Experts keep their
  /// shape [E, out, in]; of any other, all axes but the last become the rows.
  [[nodiscard]] Quantized quantized(const Gpu& gpu, std::string_view name) const;

  /// False for an empty handle.
  explicit operator bool() const { return contents_ != nullptr; }

 private:
  [[nodiscard]] const detail::GgufContents& contents(std::string_view operation) const;

  std::shared_ptr<const detail::GgufContents> contents_;
};

}  // namespace giz

// Bringing a model's weights to the device.
#pragma once

#include <filesystem>
#include <giz/array.hpp>
#include <map>
#include <string>

namespace examples {

/// The size of a stored tensor's axis, and the part of it that is wanted.
struct Extent {
  /// All of it.
  Extent(std::int64_t size = 0) : Extent(size, 0, size) {}
  Extent(std::int64_t size, std::int64_t from, std::int64_t to) : whole(size), begin(from), end(to) {}

  [[nodiscard]] std::int64_t size() const { return end - begin; }
  [[nodiscard]] bool is_whole() const { return size() == whole; }
  [[nodiscard]] Extent operator*(std::int64_t each) const { return {whole * each, begin * each, end * each}; }

  std::int64_t whole, begin, end;
};

/// A part of a tensor.
struct Box {
  explicit Box(giz::List<Extent> axes);

  giz::Shape whole, shape;
  std::vector<std::int64_t> begin, end;
};

class Weights {
 public:
  /// A stored tensor, and the rows that the model's configuration gives it.
  struct Part {
    std::string name;
    Extent rows;
  };

  Weights(giz::Gpu gpu, giz::DType dtype, const std::filesystem::path& folder);
  /// Random ones, which are the same on every device.
  Weights(giz::Gpu gpu, giz::DType dtype) : gpu_(std::move(gpu)), dtype_(dtype) {}

  [[nodiscard]] const giz::Gpu& gpu() const { return gpu_; }
  [[nodiscard]] giz::DType dtype() const { return dtype_; }
  [[nodiscard]] const giz::SafeTensors& file() const { return file_; }
  [[nodiscard]] bool are_random() const { return path_.empty(); }
  [[nodiscard]] bool stores(const std::string& name) const;
  /// Whether two stored tensors are the same, byte for byte.
  [[nodiscard]] bool are_equal(const std::string& one, const std::string& other) const;

  /// The parts one after the other, so that one product serves for them all.
  [[nodiscard]] giz::Array matrix(giz::List<Part> parts, Extent columns) { return joined(parts, {{}, columns}); }
  [[nodiscard]] giz::Array vector(giz::List<Part> parts) { return joined(parts, {Extent()}); }
  [[nodiscard]] giz::Array tensor(const std::string& name, const std::vector<Extent>& axes) {
    return joined({{name, axes[0]}}, axes);
  }

 private:
  /// Each part has its own first axis.
  [[nodiscard]] giz::Array joined(giz::List<Part> parts, std::vector<Extent> axes);
  void expect_stored(const std::string& name, const giz::Shape& shape) const;
  void randomize(const giz::Array& target, const std::string& name, const Box& box);

  giz::Gpu gpu_;
  giz::DType dtype_;
  std::filesystem::path path_;
  giz::SafeTensors file_;
  std::vector<std::string> names_;
  std::map<std::string, std::uint64_t> first_seeds_;
  std::uint64_t next_seed_ = 0;
};

}  // namespace examples

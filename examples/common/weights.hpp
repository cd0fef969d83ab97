// Bringing a model's weights to the device.
#pragma once

#include <filesystem>
#include <giz/array.hpp>
#include <string>

namespace examples {

class Weights {
 public:
  /// A stored tensor, and the rows that the model's configuration gives it.
  struct Part {
    std::string name;
    std::int64_t rows;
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
  [[nodiscard]] giz::Array matrix(giz::List<Part> parts, std::int64_t columns) { return joined(parts, {0, columns}); }
  [[nodiscard]] giz::Array vector(giz::List<Part> parts) { return joined(parts, {0}); }
  [[nodiscard]] giz::Array tensor(const std::string& name, giz::Shape shape) {
    return joined({{name, shape[0]}}, shape);
  }

 private:
  [[nodiscard]] giz::Array joined(giz::List<Part> parts, giz::Shape shape);
  void expect_stored(const std::string& name, const giz::Shape& shape) const;
  void randomize(const giz::Array& target);

  giz::Gpu gpu_;
  giz::DType dtype_;
  std::filesystem::path path_;
  giz::SafeTensors file_;
  std::vector<std::string> names_;
  std::uint64_t next_seed_ = 0;
};

}  // namespace examples

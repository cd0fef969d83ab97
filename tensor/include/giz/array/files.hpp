// Tensors in files. A file that is missing or damaged is a `file` error that names it and the cause.
#pragma once

#include <giz/array/array.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace giz {

namespace detail {
struct SafeTensorsContents;
}

/// NumPy's format: versions 1 to 3, either byte order, C or Fortran order.
[[nodiscard]] Tensor load_npy(const std::filesystem::path& file);
/// Replaces the file whole or not at all. The format has no bf16 and no 8-bit floats.
void save_npy(const std::filesystem::path& file, const Tensor& tensor);

/// The named arrays, or all, of an archive as `numpy.savez` or `numpy.savez_compressed` writes it.
[[nodiscard]] std::map<std::string, Tensor> load_npz(const std::filesystem::path& file, List<std::string> names = {});

struct NpzOptions {
  /// With deflate, as `numpy.savez_compressed`.
  bool compressed = false;
};
/// Replaces the file whole or not at all. The format has no bf16 and no 8-bit floats.
void save_npz(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors,
              const NpzOptions& options = {});

/// A stored tensor, and where its bytes lie, as Gpu::read_files needs to know.
struct TensorInfo {
  DType dtype = DType::f32;
  Shape shape = {};
  std::filesystem::path file = {};
  std::int64_t offset = 0, bytes = 0;
};

/// Tensors in the safetensors format. Opening reads and checks the headers alone, and keeps the files open.
class SafeTensors {
 public:
  SafeTensors() = default;
  /// A file, the JSON index of a model's shards, or a folder that holds either. In a folder,
  /// `model.safetensors` wins over an index.
  explicit SafeTensors(const std::filesystem::path& path);

  /// Sorted.
  [[nodiscard]] std::vector<std::string> names() const;
  /// The header's `__metadata__`; for shards, that of all together.
  [[nodiscard]] std::map<std::string, std::string> metadata() const;
  /// Reads no data. Here and below, a name that it lacks is an error.
  [[nodiscard]] TensorInfo info(std::string_view name) const;
  /// Reads one to the host.
  [[nodiscard]] Tensor tensor(std::string_view name) const;
  /// Reads the named tensors, or all, straight into device memory. Each gives its own back when it is dropped.
  [[nodiscard]] std::map<std::string, Array> load(const Gpu& gpu, List<std::string> names = {}) const;
  /// Reads one into a dense array of its shape, such as some rows of a larger one. Another dtype is converted as by
  /// `cast`, a few megabytes at a time.
  void load_into(const Array& target, std::string_view name) const;
  /// The same for the part of it that starts at the index `begin` and has the target's shape. Only that is read.
  void load_into(const Array& target, std::string_view name, List<std::int64_t> begin) const;

  /// False for an empty handle.
  explicit operator bool() const { return contents_ != nullptr; }

 private:
  [[nodiscard]] const detail::SafeTensorsContents& contents(std::string_view operation) const;

  std::shared_ptr<const detail::SafeTensorsContents> contents_;
};

/// Replaces the file whole or not at all.
void save_safetensors(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata = {});

}  // namespace giz

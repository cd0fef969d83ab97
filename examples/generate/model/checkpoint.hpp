// A decoder's stored weights, whatever the kind of file.
#pragma once

#include <memory>

#include "examples/common/json.hpp"
#include "examples/common/weights.hpp"
#include "examples/generate/model/matrix.hpp"

namespace examples {

/// Tensors go by transformers' names, less the "model." in front. Each must have the shape that is asked for, and
/// gives the part of it that is wanted.
class Checkpoint {
 public:
  using Part = Weights::Part;

  Checkpoint(giz::Gpu gpu, giz::DType dtype) : gpu_(std::move(gpu)), dtype_(dtype) {}
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  virtual ~Checkpoint() = default;

  [[nodiscard]] const giz::Gpu& gpu() const { return gpu_; }
  /// That of all that is not packed.
  [[nodiscard]] giz::DType dtype() const { return dtype_; }

  /// The rows of the parts, one after the other. Their names have no ".weight".
  [[nodiscard]] virtual Matrix matrix(giz::List<Part> parts, Extent columns) = 0;
  [[nodiscard]] virtual Matrix experts(std::int64_t count, const Part& part, Extent columns) = 0;
  /// Each has those rows of its gate, and then of its up projection.
  [[nodiscard]] virtual Matrix gated_experts(std::int64_t count, const Part& part, Extent columns) = 0;
  [[nodiscard]] virtual giz::Array vector(giz::List<Part> parts) = 0;

  /// Whether it has a head that differs from the embeddings, although the configuration ties them.
  [[nodiscard]] virtual bool unties_head() const { return false; }
  /// The least that an element of a matrix takes, if any are packed.
  [[nodiscard]] virtual std::optional<int> packed_bits() const = 0;
  /// For after the last read.
  virtual void expect_all_read() const {}

 private:
  giz::Gpu gpu_;
  giz::DType dtype_;
};

/// How the matrices of a folder are packed, by its config.json. It refuses the ways that we lack.
struct Packing {
  enum class Kind : std::uint8_t { none, mlx, gptq, awq, fp8 };

  explicit Packing(const Json& config);

  Json entry;
  Kind kind = Kind::none;
  int bits = 0, group = 0;
  bool is_gptq_v2 = false;
  giz::ScaleBlock block = {128, 128};
};

/// `weights` may be random.
[[nodiscard]] std::unique_ptr<Checkpoint> folder_checkpoint(Weights weights, Packing packing, bool is_tied);
/// `path` names the file in errors.
[[nodiscard]] std::unique_ptr<Checkpoint> gguf_checkpoint(const giz::Gpu& gpu, giz::DType dtype, giz::Gguf file,
                                                          std::string path);

}  // namespace examples

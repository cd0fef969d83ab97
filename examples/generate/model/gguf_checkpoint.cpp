// Weights in a GGUF file.
#include <algorithm>
#include <set>

#include "examples/common/refuse.hpp"
#include "examples/generate/model/checkpoint.hpp"

namespace examples {
namespace {

/// Pieces of transformers' names, and what GGUF has in their place.
constexpr std::pair<std::string_view, std::string_view> gguf_words[] = {
    {"embed_tokens", "token_embd"},
    {"lm_head", "output"},
    {"layers.", "blk."},
    {"input_layernorm", "attn_norm"},
    {"post_attention_layernorm", "ffn_norm"},
    {"self_attn.o_proj", "attn_output"},
    {"self_attn.", "attn_"},
    {"mlp.", "ffn_"},
    {"block_sparse_moe.router.layer", "ffn_gate_inp"},
    {"block_sparse_moe.output_linear", "ffn_down_exps"},
    {"_proj", ""}};

std::string gguf_name(std::string name) {
  if (name == "norm.weight") return "output_norm.weight";
  for (const auto& [theirs, ours] : gguf_words)
    if (const std::size_t at = name.find(theirs); at != std::string::npos) name.replace(at, theirs.size(), ours);
  return name;
}

class GgufCheckpoint final : public Checkpoint {
 public:
  GgufCheckpoint(const giz::Gpu& gpu, giz::DType dtype, giz::Gguf file, std::string path)
      : Checkpoint(gpu, dtype), file_(std::move(file)), path_(std::move(path)) {
    for (const std::string& name : file_.names()) {
      unread_.insert(name);
      is_packed_ = is_packed_ || file_.info(name).is_quantized;
    }
    unread_.erase("rope_freqs.weight");  // The configuration has it.
  }

  Matrix matrix(giz::List<Part> parts, Extent columns) override {
    std::vector<Matrix::Piece> pieces;
    for (const Part& part : parts) pieces.push_back(read(gguf_name(part.name) + ".weight", {part.rows, columns}));
    return Matrix(pieces);
  }

  Matrix experts(std::int64_t count, const Part& part, Extent columns) override {
    return Matrix({read(gguf_name(part.name) + ".weight", {count, part.rows, columns})});
  }

  Matrix gated_experts(std::int64_t count, const Part& part, Extent columns) override {
    const std::string layer = gguf_name(part.name.substr(0, part.name.find("block_sparse_moe")));
    return Matrix({read(layer + "ffn_gate_exps.weight", {count, part.rows, columns}),
                   read(layer + "ffn_up_exps.weight", {count, part.rows, columns})});
  }

  giz::Array vector(giz::List<Part> parts) override {
    std::vector<giz::Array> pieces;
    for (const Part& part : parts)
      pieces.push_back(read_plain(take(gguf_name(part.name), {part.rows.whole}), Box({part.rows})));
    return pieces.size() == 1 ? pieces[0] : giz::concat(pieces, 0);
  }

  [[nodiscard]] std::optional<int> packed_bits() const override { return is_packed_ ? std::optional(4) : std::nullopt; }

  // One that is left over belongs to a feature that we lack.
  void expect_all_read() const override {
    if (!unread_.empty())
      refuse(path_, " has the tensor \"", *unread_.begin(),
             "\", which this program has no use for. Choose another model.");
  }

 private:
  std::string take(const std::string& name, const giz::Shape& shape) {
    if (unread_.erase(name) == 0) refuse(path_, " has no tensor \"", name, "\". ", replace_file);
    if (const giz::Shape stored = file_.info(name).shape; stored != shape)
      refuse(path_, ": \"", name, "\" has the shape ", stored, ", but by the metadata ", shape, ". ", replace_file);
    return name;
  }

  Matrix::Piece read(const std::string& name, giz::List<Extent> axes) {
    const Box box(axes);
    const giz::GgufTensorInfo info = file_.info(take(name, box.whole));
    if (info.is_quantized)
      return part_of(file_.quantized(gpu(), name), name, axes[axes.size() - 2], axes[axes.size() - 1]);
    if (info.type.starts_with('I'))
      refuse(path_, ": \"", name, "\" is ", info.type, ". Choose a model whose weights are floats.");
    return read_plain(name, box);
  }

  [[nodiscard]] giz::Array read_plain(const std::string& name, const Box& box) const {
    giz::Array part = giz::Array::empty(gpu(), dtype(), box.shape);
    file_.load_into(part, name, box.begin);
    return part;
  }

  giz::Gguf file_;
  std::string path_;
  std::set<std::string> unread_;
  bool is_packed_ = false;
};

}  // namespace

std::unique_ptr<Checkpoint> gguf_checkpoint(const giz::Gpu& gpu, giz::DType dtype, giz::Gguf file, std::string path) {
  return std::make_unique<GgufCheckpoint>(gpu, dtype, std::move(file), std::move(path));
}

}  // namespace examples

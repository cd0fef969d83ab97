// Weights in safetensors files: plain, in fp8, or as MLX, GPTQ or AWQ pack them.
#include <algorithm>

#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"
#include "examples/generate/model/checkpoint.hpp"

namespace examples {
namespace {

int bits_in(const Json& entry, bool may_be_8 = true) {
  const std::int64_t bits = entry.size(4);
  if (bits != 4 && (bits != 8 || !may_be_8)) entry.refuse_as_lacking();
  return static_cast<int>(bits);
}

/// -1 is a whole row.
int group_in(const Json& entry) { return entry.number(0) == -1 ? -1 : static_cast<int>(entry.size(128)); }

giz::Quantization mlx_quantization(const Json& entry) {
  entry["mode"].expect("affine");
  return {.bits = bits_in(entry["bits"]), .group = static_cast<int>(entry["group_size"].size(64))};
}

/// Writers name the layout by either key, and in either case.
std::string layout_in(const Json& entry, const char* old_key, std::initializer_list<std::string_view> known) {
  const Json layout = entry[entry[old_key] ? old_key : "format"];
  const std::string name = layout ? in_lower_case_ascii(layout.text()) : "";
  return std::ranges::count(known, name) != 0 ? name : std::string(layout.one_of(known));
}

class FolderCheckpoint final : public Checkpoint {
 public:
  FolderCheckpoint(Weights weights, Packing packing, bool is_tied)
      : Checkpoint(weights.gpu(), weights.dtype()),
        weights_(std::move(weights)),
        packing_(std::move(packing)),
        // A model that was saved without its head has no prefix.
        root_(weights_.stores("embed_tokens.weight") ? "" : "model."),
        // As in transformers, either of a tied pair may stand for both.
        is_head_alone_(is_tied && weights_.stores("lm_head.weight") &&
                       !weights_.stores(root_ + "embed_tokens.weight")) {}

  Matrix matrix(giz::List<Part> parts, Extent columns) override {
    std::vector<Part> plain;
    std::vector<Matrix::Piece> pieces;
    const auto read_plain = [&] {
      if (!plain.empty()) pieces.emplace_back(weights_.matrix(std::exchange(plain, {}), columns));
    };
    for (const Part& part : parts) {
      const std::string layer = stored_name(part.name);
      if (is_packed(layer)) {
        read_plain();
        pieces.push_back(read_packed(layer, part.rows, columns));
      } else {
        plain.push_back({layer + ".weight", part.rows});
      }
    }
    read_plain();
    return Matrix(pieces);
  }

  Matrix experts(std::int64_t count, const Part& part, Extent columns) override {
    return Matrix({read_experts(part.name, {count, part.rows, columns})});
  }

  Matrix gated_experts(std::int64_t count, const Part& part, Extent columns) override {
    const auto [half, begin, end] = part.rows;
    if (part.rows.is_whole()) return experts(count, {part.name, 2 * half}, columns);
    return Matrix({read_experts(part.name, {count, {2 * half, begin, end}, columns}),
                   read_experts(part.name, {count, {2 * half, half + begin, half + end}, columns})});
  }

  giz::Array vector(giz::List<Part> parts) override {
    std::vector<Part> stored;
    for (const Part& part : parts) stored.push_back({stored_name(part.name), part.rows});
    return weights_.vector(stored);
  }

  [[nodiscard]] bool unties_head() const override {
    if (!weights_.stores("lm_head.weight")) return weights_.stores("lm_head.qweight");
    const std::string table = root_ + "embed_tokens.weight";
    return weights_.stores(table) && !weights_.are_equal(table, "lm_head.weight");
  }

  [[nodiscard]] std::optional<int> packed_bits() const override {
    return packing_.kind == Kind::none || weights_.are_random() ? std::nullopt : std::optional(packing_.bits);
  }

 private:
  using Kind = Packing::Kind;

  [[nodiscard]] std::string stored_name(const std::string& name) const {
    return name == "lm_head" || (name == "embed_tokens" && is_head_alone_) ? "lm_head" : root_ + name;
  }

  /// Each way leaves some layers as they were.
  [[nodiscard]] bool is_packed(const std::string& layer) const {
    if (packing_.kind == Kind::fp8)
      return weights_.stores(layer + ".weight_scale") || weights_.stores(layer + ".weight_scale_inv");
    return packing_.kind != Kind::none && weights_.stores(layer + ".scales");
  }

  [[nodiscard]] giz::Array read_experts(const std::string& name, const std::vector<Extent>& axes) {
    const std::string layer = stored_name(name);
    if (is_packed(layer)) packing_.entry.refuse_as_lacking();
    return weights_.tensor(layer + ".weight", axes);
  }

  [[nodiscard]] Matrix::Piece read_packed(const std::string& layer, Extent rows, Extent columns) const {
    const giz::Shape shape = {rows.whole, columns.whole};
    const giz::SafeTensors& file = weights_.file();
    const auto checked = [&](const auto& weight) -> Matrix::Piece {
      if (weight.shape() == shape) return part_of(weight, layer, rows, columns);
      refuse("the packed \"", layer, "\" has the shape ", weight.shape(), ", not ", shape,
             ". Use the weights that belong to config.json.");
    };
    if (packing_.kind == Kind::fp8) return checked(giz::load_fp8(file, gpu(), layer, packing_.block));
    if (packing_.kind == Kind::awq) return checked(giz::load_awq(file, gpu(), layer, {packing_.group}));
    if (packing_.kind == Kind::gptq)
      return checked(giz::load_gptq(file, gpu(), layer, {packing_.bits, packing_.group, packing_.is_gptq_v2}));
    const Json own = packing_.entry[layer];
    return checked(giz::load_mlx(file, gpu(), layer, mlx_quantization(own.is_object() ? own : packing_.entry)));
  }

  Weights weights_;
  Packing packing_;
  std::string root_;
  bool is_head_alone_;
};

}  // namespace

Packing::Packing(const Json& config) : entry(config[config["quantization"] ? "quantization" : "quantization_config"]) {
  if (!entry.is_set()) return;
  if (config["quantization"]) {
    kind = Kind::mlx;
    bits = mlx_quantization(entry).bits;
    return;
  }
  if (!entry["quant_method"]) entry.refuse_as_lacking();
  const std::string_view method =
      entry["quant_method"].one_of({"gptq", "awq", "fp8", "fbgemm_fp8", "compressed-tensors"});
  if (method != "gptq" && method != "awq") {
    if (method == "compressed-tensors") entry["format"].expect("float-quantized");
    for (const char* feature : {"kv_cache_scheme", "sparsity_config", "transform_config"})
      entry[feature].expect_unset();
    kind = Kind::fp8;
    bits = 8;
    if (const Json sizes = entry["weight_block_size"]) {
      if (sizes.items().size() != 2) sizes.refuse_as_damaged("a list of two");
      block = {sizes.items()[0].size(), sizes.items()[1].size()};
    }
    return;
  }
  kind = method == "gptq" ? Kind::gptq : Kind::awq;
  bits = bits_in(entry["bits"], kind == Kind::gptq);
  group = group_in(entry["group_size"]);
  for (const char* feature : {"dynamic", "is_marlin_format", "adapter", "rotation"}) entry[feature].expect_unset();
  if (kind == Kind::gptq) is_gptq_v2 = layout_in(entry, "checkpoint_format", {"gptq", "gptq_v2"}) == "gptq_v2";
  if (kind == Kind::awq) static_cast<void>(layout_in(entry, "version", {"gemm"}));
  if (kind == Kind::awq && !entry["zero_point"].flag(true)) entry["zero_point"].refuse_as_lacking();
}

std::unique_ptr<Checkpoint> folder_checkpoint(Weights weights, Packing packing, bool is_tied) {
  return std::make_unique<FolderCheckpoint>(std::move(weights), std::move(packing), is_tied);
}

}  // namespace examples

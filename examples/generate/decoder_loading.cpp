// Which tensors a decoder reads, and the room that it takes.
#include <iomanip>

#include "examples/common/refuse.hpp"
#include "examples/generate/decoder.hpp"

namespace examples {

using giz::Array;

class Decoder::Loader {
 public:
  Loader(const DecoderConfig& config, const Share& share, Checkpoint& checkpoint,
         std::optional<giz::Quantization> quantization)
      : config_(config), share_(share), checkpoint_(checkpoint), quantization_(quantization) {}

  void expect_room(double cache_bytes) const {
    const auto element = static_cast<double>(size_of(checkpoint_.dtype()));
    double weight = quantization_ ? quantization_->bits / 8.0 + 2 * element / quantization_->group : element;
    if (const std::optional<int> bits = checkpoint_.packed_bits()) weight = *bits / 8.0;
    const double needed = config_.parameters() * weight + cache_bytes;
    const std::int64_t room = checkpoint_.gpu().room();
    if (needed <= static_cast<double>(room)) return;
    const std::string cause =
        text_of(std::fixed, std::setprecision(0), "the weights and the cache need ", needed / (1 << 20),
                " MiB or more, but ", checkpoint_.gpu().name(), " has room for ", room >> 20);
    throw giz::GpuError(giz::GpuError::Kind::memory, cause);
  }

  [[nodiscard]] Matrix table(const std::string& name) const {
    return matrix({{name, config_.vocabulary}}, config_.width);
  }
  [[nodiscard]] Array norm(const std::string& name) const {
    return checkpoint_.vector({{name + ".weight", config_.width}});
  }

  [[nodiscard]] Attention attention(const std::string& layer) const {
    const std::string prefix = layer + "self_attn.";
    const std::int64_t depth = config_.head_width;
    const Extent queries = share_.heads * depth, keys = share_.key_heads * depth;
    const auto qkv = [&](const std::string& suffix) {
      return std::vector<Checkpoint::Part>{{prefix + "q_proj" + suffix, queries},
                                           {prefix + "k_proj" + suffix, keys},
                                           {prefix + "v_proj" + suffix, keys}};
    };
    Attention read = {.norm = norm(layer + "input_layernorm"),
                      .qkv = matrix(qkv(""), config_.width),
                      .out = matrix({{prefix + "o_proj", config_.width}}, queries)};
    if (config_.has_qkv_bias) read.qkv_bias = checkpoint_.vector(qkv(".bias"));
    if (config_.has_out_bias) read.out_bias = checkpoint_.vector({{prefix + "o_proj.bias", config_.width}});
    if (config_.norms_heads) {
      const auto gains = [&](const char* name, std::int64_t heads) {
        return checkpoint_.vector({{prefix + name, depth}}).broadcast_to({heads, depth});
      };
      read.head_gains =
          giz::concat({gains("q_norm.weight", config_.heads), gains("k_norm.weight", 2 * config_.key_heads)}, 0);
    }
    return read;
  }

  [[nodiscard]] FeedForward feed_forward(const std::string& layer) const {
    const std::int64_t width = config_.width;
    const Extent inner = share_.inner_width;
    const Array gains = norm(layer + "post_attention_layernorm");
    if (const std::int64_t experts = config_.experts; experts > 0) {
      const std::string prefix = layer + "block_sparse_moe.";
      return {.norm = gains,
              .gate_and_up = packed(checkpoint_.gated_experts(experts, {prefix + "input_linear", inner}, width), width),
              .down = packed(checkpoint_.experts(experts, {prefix + "output_linear", width}, inner), inner),
              .router = checkpoint_.matrix({{prefix + "router.layer", experts}}, width)};
    }
    return {.norm = gains,
            .gate_and_up = matrix({{layer + "mlp.gate_proj", inner}, {layer + "mlp.up_proj", inner}}, width),
            .down = matrix({{layer + "mlp.down_proj", width}}, inner)};
  }

 private:
  [[nodiscard]] Matrix matrix(giz::List<Checkpoint::Part> parts, Extent columns) const {
    return packed(checkpoint_.matrix(parts, columns), columns);
  }

  [[nodiscard]] Matrix packed(Matrix matrix, Extent columns) const {
    // Other groups than one process would make are another model.
    if (quantization_ && columns.begin % quantization_->group != 0)
      refuse("--quantize packs groups of ", quantization_->group, " columns, but these ranks split a matrix at column ",
             columns.begin, ". Try fewer, or one.");
    if (quantization_) matrix.quantize(*quantization_);
    checkpoint_.gpu().trim();  // Or the pool would keep the room of what it was made from.
    return matrix;
  }

  const DecoderConfig& config_;
  Share share_;
  Checkpoint& checkpoint_;
  std::optional<giz::Quantization> quantization_;
};

Decoder::Decoder(DecoderConfig config, Checkpoint& checkpoint, std::optional<giz::Quantization> quantization,
                 std::int64_t least_tokens, Split split)
    : config_(std::move(config)), split_(std::move(split)), dtype_(checkpoint.dtype()) {
  const Share share = split_.share_of(config_);
  config_.heads = share.heads.size();
  config_.key_heads = share.key_heads.size();
  config_.inner_width = share.inner_width.size();
  config_.is_tied = config_.is_tied && !checkpoint.unties_head();
  const Loader loader(config_, share, checkpoint, quantization);
  loader.expect_room(cache_bytes_of_token() * static_cast<double>(least_tokens));
  embeddings_ = loader.table("embed_tokens");
  head_ = config_.is_tied ? embeddings_ : loader.table("lm_head");
  for (std::int64_t number = 0; number < config_.layers; ++number) {
    const std::string layer = text_of("layers.", number, '.');
    layers_.push_back({loader.attention(layer), loader.feed_forward(layer)});
    layers_.back().attention.window = config_.windows[number];
  }
  final_norm_ = loader.norm("norm");
  checkpoint.expect_all_read();
  frequencies_ = giz::Tensor::from(config_.frequencies).on(checkpoint.gpu());
  if (config_.norms_heads) {
    const Array heads = Array::arange(gpu(), giz::DType::i32, config_.heads + 2 * config_.key_heads);
    is_value_head_ = heads.greater_equal(config_.heads + config_.key_heads).reshape({-1, 1});
  }
}

void Decoder::round_activations() {
  head_.round_activations();
  for (auto& [attention, feed_forward] : layers_)
    for (Matrix* const matrix : {&attention.qkv, &attention.out, &feed_forward.gate_and_up, &feed_forward.down})
      matrix->round_activations();
}

double Decoder::cache_bytes_of_token() const {
  return static_cast<double>(2 * size_of(dtype_) * config_.key_heads * padded_width()) *
         static_cast<double>(config_.layers);
}

std::vector<LayerCache> Decoder::new_cache(std::int64_t pages, std::int64_t page_size) const {
  const auto half = [&] { return Array::empty(gpu(), dtype_, {pages, config_.key_heads, page_size, padded_width()}); };
  std::vector<LayerCache> cache(layers_.size());
  for (LayerCache& layer : cache) layer = {half(), half()};
  return cache;
}

}  // namespace examples

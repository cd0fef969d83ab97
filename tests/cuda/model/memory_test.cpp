// What the pool takes for examples/generate's own code, at a real model's size. The stand-in runs no kernel, so this is
// quick, and the allocations are those for an H100.
#include <fstream>
#include <iostream>

#include "examples/generate/batch.hpp"
#include "examples/generate/model/model.hpp"
#include "tests/cuda/stand_in/control.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/effort.hpp"

namespace giz::test {
namespace {

/// The sizes of the example's default model, which is small enough for the pool's own slack to show.
constexpr char config_text[] = R"({"model_type": "llama", "vocab_size": 49152, "hidden_size": 576,
  "intermediate_size": 1536, "num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3,
  "tie_word_embeddings": true})";

void expect_close_to_the_peak(std::optional<Quantization> quantization) {
  constexpr std::size_t longest_prompt = 2000;
  const std::filesystem::path file = private_home.path() / "config.json";
  std::ofstream(file) << config_text;
  stand_in::reset();
  const Gpu gpu =
      open_or_cpu({.device = "cuda", .cache = "off", .plugin = {{"cuda.library", stand_in::driver_path()}}});
  const examples::Model model = examples::Model::random(file, {.model = "", .dtype = DType::bf16}, {});
  examples::Batch batch({model.config, *model.open_weights(gpu), quantization, longest_prompt + 2},
                        model.generation.choice, {.page_size = longest_prompt + 2});
  batch.prepare(1);

  std::int64_t most_taken = 0;
  gpu.reset_peak();
  for (std::size_t length = 1; length <= longest_prompt; length += 1 + length / 4) {
    const examples::Sequence sequence = {.prompt = examples::Ids(length), .most_tokens = 2};
    batch.admit({&sequence, 1});
    batch.step();
    batch.remove(0);
    gpu.sync();
    most_taken = std::max(most_taken, gpu.taken());
    EXPECT_LE(gpu.taken(), gpu.peak() * 5 / 4) << "after a prompt of " << length;
  }
  if (!GTEST_FLAG_GET(brief)) std::cout << "taken " << most_taken << ", peak " << gpu.peak() << '\n';
}

TEST(GrowingPrompts, TakeLittleMoreThanThePeak) {
  const std::optional<Quantization> packings[] = {std::nullopt, Quantization{.bits = 8}, Quantization{.bits = 4}};
  for (int at = 0; at < rounds(1, std::ssize(packings)); ++at) expect_close_to_the_peak(packings[at]);
}

}  // namespace
}  // namespace giz::test

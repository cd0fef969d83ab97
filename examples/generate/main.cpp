// Streams the text that a model with Llama's architecture writes after a prompt.
#include <algorithm>
#include <iostream>
#include <utility>

#include "examples/common/model_files.hpp"
#include "examples/common/program.hpp"
#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"
#include "examples/common/tokenizer/tokenizer.hpp"
#include "examples/generate/generator.hpp"
#include "examples/generate/report.hpp"

namespace examples {
namespace {

struct Request {
  ModelChoice choice = {"HuggingFaceTB/SmolLM2-135M-Instruct"};
  std::string prompt, quantize, random_weights, logits;
  std::int64_t tokens = 256;
  Sampling sampling;
  bool chat = false, ignore_end = false, ids = false, profile = false;
};

std::optional<giz::Quantization> quantization_of(const std::string& bits) {
  if (bits.empty()) return std::nullopt;
  if (bits != "4" && bits != "8") refuse("--quantize is ", bits, ", but must be 8 or 4.");
  return giz::Quantization{.bits = std::stoi(bits)};
}

/// One turn of the user's, in the format that the tokenizer's special tokens belong to.
std::string as_chat(const std::string& prompt, const Tokenizer& tokenizer) {
  if (tokenizer.has_added("<|im_start|>")) return "<|im_start|>user\n" + prompt + "<|im_end|>\n<|im_start|>assistant\n";
  if (!tokenizer.has_added("<|eot_id|>"))
    refuse("--chat knows the formats of ChatML and Llama 3. Write this model's into the prompt.");
  return "<|start_header_id|>user<|end_header_id|>\n\n" + prompt +
         "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n";
}

Ids encode_prompt(const Request& request, const std::optional<Tokenizer>& tokenizer, const LlamaConfig& config) {
  expect_utf8(request.prompt, "the prompt");
  Ids ids;
  if (tokenizer) {
    ids = tokenizer->encode(request.chat ? as_chat(request.prompt, *tokenizer) : request.prompt);
  } else {
    for (const char byte : request.prompt)
      ids.push_back(static_cast<std::int32_t>(static_cast<unsigned char>(byte) % config.vocabulary));
  }
  if (ids.empty()) refuse("the prompt has no tokens. Give some text to continue.");
  if (std::ssize(ids) >= config.context)
    refuse("the prompt has ", ids.size(), " tokens, but the model's context holds ", config.context,
           " with the answer. Shorten it.");
  return ids;
}

Ids end_tokens(const ModelFiles& files, const Json& config) {
  const std::optional<Json> generation = files.optional_json("generation_config.json");
  const Json entry = (generation && (*generation)["eos_token_id"] ? *generation : config)["eos_token_id"];
  Ids ids;
  if (entry)
    for (const Json& id : entry.is_list() ? entry.items() : std::vector{entry}) ids.push_back(id.id());
  return ids;
}

/// Gives `take` up to `count` tokens, until it returns false. The device is kept one step ahead, so it never waits.
void stream(Generator& generator, std::int64_t count, const std::function<bool(std::int32_t)>& take) {
  giz::Pending next = generator.token().to_tensor_async();
  for (std::int64_t made = 1; made <= count; ++made) {
    const giz::Pending current = next;
    if (made < count) {
      generator.step();
      next = generator.token().to_tensor_async();
    }
    if (!take(static_cast<std::int32_t>(current.get().ints()[0]))) return;
  }
}

void generate(const Request& request) {
  const std::optional<giz::Quantization> quantization = quantization_of(request.quantize);
  const std::optional<ModelFiles> files =
      request.random_weights.empty() ? std::optional(ModelFiles(request.choice.model)) : std::nullopt;
  const Json config_file = files ? files->json("config.json") : Json(request.random_weights);
  const LlamaConfig config(config_file);
  std::optional<Tokenizer> tokenizer;
  if (files) tokenizer.emplace(files->json("tokenizer.json"), config.vocabulary);
  const Ids prompt = encode_prompt(request, tokenizer, config);
  const Ids ends = files && !request.ignore_end ? end_tokens(*files, config_file) : Ids();
  const std::int64_t count = std::min(request.tokens, config.context - std::ssize(prompt));
  const bool prints_ids = request.ids || !tokenizer;
  if (count == 0) return prints_ids ? print_ids(prompt) : void();

  const giz::Gpu gpu = giz::open_or_cpu(request.choice.device);
  const giz::DType dtype = request.choice.dtype_for(config_file);
  Weights weights = files ? Weights(gpu, dtype, files->weights()) : Weights(gpu, dtype);
  Report report(gpu, request.profile);
  Llama model(config, weights, quantization, std::ssize(prompt) + count);
  report.loaded();
  Generator generator(std::move(model), request.sampling);
  report.recorded();
  generator.start(prompt);
  report.prompted(std::ssize(prompt));

  if (prints_ids) print_ids(prompt);
  if (!prints_ids && !request.chat) std::cout << request.prompt;
  if (!request.logits.empty()) giz::save_npy(request.logits, generator.logits().to_tensor());
  bool has_ended = false;
  stream(generator, count, [&, gap = ""](std::int32_t id) mutable {
    report.count_token();
    has_ended = std::ranges::count(ends, id) != 0;
    if (prints_ids) std::cout << std::exchange(gap, " ") << id;
    if (!prints_ids && !has_ended) std::cout << tokenizer->bytes_of(id);
    return std::cout.flush() && !has_ended;
  });
  std::cout << '\n' << std::flush;
  if (!has_ended && count < request.tokens)
    std::cerr << "the model's context of " << config.context << " tokens is full\n";
  report.print();
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  examples::Request request;
  examples::Sampling& sampling = request.sampling;
  const examples::Program program = {
      .name = "generate",
      .usage = "PROMPT [options]",
      .flags = {{.name = "prompt", .variable = &request.prompt, .help = "the text to continue", .required = true},
                {"chat", &request.chat, "ask the prompt as a user of a chat model would"},
                {"tokens", &request.tokens, "the most tokens to make"},
                {"ignore-end", &request.ignore_end, "go on after the model ends its text"},
                {.name = "temperature",
                 .variable = &sampling.temperature,
                 .help = "0 takes the likeliest token",
                 .most = 100},
                {"top-k", &sampling.top_k, "draw from only so many of the likeliest tokens; 0 is all"},
                {.name = "seed", .variable = &sampling.seed, .help = "of the draws", .most = 0x1p53},
                {"quantize", &request.quantize, "8 or 4: pack the weights to so many bits"},
                {"random-weights", &request.random_weights,
                 "a config.json to run with no other file, in place of --model"},
                {"ids", &request.ids, "print token ids: the prompt's, and on a second line the new ones"},
                {"logits", &request.logits, "save the logits after the prompt as this .npy file"},
                {"profile", &request.profile, "time each kernel alone, and print the slowest"}},
      .less_memory = "Try --quantize 4, fewer --tokens or another --device."};
  return program.run(argc, argv, request.choice, [&] { examples::generate(request); });
}

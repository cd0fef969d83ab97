// Writes the text that a language model makes after a prompt, or after each of many.
#include <algorithm>
#include <cstdio>
#include <iostream>
#include <map>

#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"
#include "examples/generate/model/chat.hpp"
#include "examples/generate/model/model.hpp"
#include "examples/generate/scheduler.hpp"

namespace examples {
namespace {

struct Request {
  ModelChoice choice = {"HuggingFaceTB/SmolLM2-135M-Instruct"};
  std::string prompt, prompts, quantize, random_weights, logits;
  GenerationFlags generation;
  std::int64_t repeat = 1;
  std::int64_t batch = 128;
  std::optional<std::int64_t> cache_tokens;
  bool chat = false, ignore_end = false, ids = false, profile = false;
  bool batch_invariant = false, round_activations = false;
};

/// What the prompts ask for.
struct Job {
  std::vector<Sequence> sequences;
  /// For --prompts, the line of each.
  std::vector<std::int64_t> lines;
  Ids ends;
};

std::optional<giz::Quantization> quantization_of(const std::string& bits) {
  if (bits.empty()) return std::nullopt;
  if (bits != "4" && bits != "8") refuse("--quantize is ", bits, ", but must be 8 or 4.");
  return giz::Quantization{.bits = std::stoi(bits)};
}

/// With no tokenizer, the text's bytes are its ids. `what` names it in errors.
Sequence sequence_of(const std::string& text, const std::string& what, const Model& model, const Chat* chat) {
  expect_utf8(text, what);
  Ids ids;
  if (model.tokenizer) {
    ids = chat != nullptr ? chat->prompt_for(text) : model.tokenizer->encode(text);
  } else {
    for (const char byte : text)
      ids.push_back(static_cast<std::int32_t>(static_cast<unsigned char>(byte) % model.config.vocabulary));
  }
  const std::int64_t length = std::ssize(ids), context = model.config.context;
  if (length == 0) refuse(what, " has no tokens. Give some text to continue.");
  if (length >= context)
    refuse(what, " has ", length, " tokens, but the model's context holds ", context, " with the answer. Shorten it.");
  return {.prompt = std::move(ids),
          .most_tokens = std::min(model.generation.most_tokens_after(length), context - length)};
}

/// A prompt draws the same whatever stands around it in the file, but each repetition of it draws anew.
void give_streams(std::vector<Sequence>& sequences) {
  std::map<std::uint32_t, std::uint32_t> repetitions;
  for (Sequence& sequence : sequences) {
    std::uint32_t hash = 0;
    for (const std::int32_t id : sequence.prompt) hash = (hash + id + 1) * 0x9E3779B1;
    sequence.stream = static_cast<std::int32_t>(hash + repetitions[hash]++);
  }
}

Job job_of(const Request& request, const Model& model) {
  Job job = {.sequences = {}, .lines = {}, .ends = model.generation.ends};
  std::optional<Chat> chat;
  if (request.chat) {
    if (!model.tokenizer) refuse("--chat needs a tokenizer, which --random-weights has none of.");
    chat.emplace(chat_template_of(model.files, *model.tokenizer), *model.tokenizer);
    std::ranges::copy(chat->ends(), std::back_inserter(job.ends));
  }
  if (request.ignore_end) job.ends.clear();
  const auto add = [&](const std::string& text, const std::string& what) {
    job.sequences.push_back(sequence_of(text, what, model, chat ? &*chat : nullptr));
  };
  if (request.prompts.empty()) {
    add(request.prompt, "the prompt");
  } else {
    const std::vector<std::string> lines = read_lines(path_of(request.prompts));
    for (std::int64_t line = 1; line <= std::ssize(lines); ++line) {
      if (without_first_spaces(lines[line - 1]).empty()) continue;
      add(lines[line - 1], text_of("line ", line, " of ", request.prompts));
      job.lines.push_back(line);
    }
    if (job.lines.empty()) refuse(request.prompts, " has no prompt. Write one on each line.");
  }
  give_streams(job.sequences);
  return job;
}

/// Ranks on several hosts may have found different files.
void expect_one_job(const Job& job, const Split& split) {
  std::uint32_t hash = 0;
  const auto add = [&](std::int64_t number) { hash = (hash + static_cast<std::uint32_t>(number) + 1) * 0x9E3779B1; };
  for (const Sequence& sequence : job.sequences) add(sequence.stream), add(sequence.most_tokens);
  for (const std::int32_t end : job.ends) add(end);
  if (const auto own = static_cast<std::int32_t>(hash); split.least(own) != own)
    refuse("the ranks have different prompts or settings. Give each the same files and flags.");
}

/// As many tokens as every rank has room for.
std::int64_t cache_room(const Decoder& decoder) {
  constexpr double share_for_cache = 0.8;  // The rest is for what lies between the layers.
  const auto room = static_cast<double>(decoder.split().room(decoder.gpu()));
  const double tokens = share_for_cache * room / decoder.cache_bytes_of_token();
  return decoder.split().least(static_cast<std::int32_t>(std::min<double>(tokens, INT32_MAX)));
}

Printer printer_for(const Request& request, const Model& model, const Job& job) {
  if (!request.ids && model.tokenizer) {
    const std::string opening = request.chat ? "" : request.prompt;
    return {&*model.tokenizer, std::vector(job.sequences.size(), opening), job.lines};
  }
  std::vector<std::string> prompts;
  prompts.reserve(job.sequences.size());
  for (const Sequence& sequence : job.sequences) prompts.push_back(line_of_ids(sequence.prompt));
  return {nullptr, std::move(prompts), {}};
}

void run(const Request& request, const Model& model, const Job& job, Batch& batch, Report& report) {
  Printer printer = printer_for(request, model, job);
  std::vector<std::byte> logits;
  Scheduler(batch, job.sequences, job.ends, printer, report).run([&](const giz::Array& rows) {
    if (!request.logits.empty()) std::ranges::copy(rows.to_tensor().bytes(), std::back_inserter(logits));
  });
  if (!batch.decoder().split().is_first()) return;
  if (!request.logits.empty())
    giz::save_npy(path_of(request.logits),
                  {giz::DType::f32, {job.sequences.size(), model.config.vocabulary}, std::move(logits)});
  for (std::size_t number = 0; number < job.sequences.size(); ++number) {
    if (printer.met_end_token(number) || job.sequences[number].capacity() < model.config.context) continue;
    std::cerr << "the model's context of " << model.config.context << " tokens is full";
    std::cerr << (job.lines.empty() ? "" : text_of(" for line ", job.lines[number])) << '\n';
  }
  report.print();
}

void generate(const Request& request) {
  const std::optional<giz::Quantization> quantization = quantization_of(request.quantize);
  if (request.generation.tokens == 0 && !request.logits.empty())
    refuse("with --tokens 0 the model does not run. Give --tokens 1 to save its logits.");
  // First of all: some launchers overlook the failure of a rank that has not joined.
  const giz::Gpu gpu = giz::open_or_cpu(request.choice.device);
  gpu.set_batch_invariant(request.batch_invariant);
  const Split split(gpu);
  if (!split.is_first() && std::freopen("/dev/null", "w", stdout) == nullptr) refuse("cannot open /dev/null.");

  for (const std::string& input : {request.random_weights, request.prompts}) expect_npy_target(request.logits, input);
  const Model model = request.random_weights.empty()
                          ? Model::open(request.choice, request.generation)
                          : Model::random(request.random_weights, request.choice, request.generation);
  const Job job = job_of(request, model);
  expect_one_job(job, split);
  if (request.generation.tokens == 0) {
    if (request.ids || !model.tokenizer)
      for (const Sequence& sequence : job.sequences) std::cout << line_of_ids(sequence.prompt);
    return;
  }
  const std::int64_t longest = std::ranges::max_element(job.sequences, {}, &Sequence::capacity)->capacity();
  if (request.cache_tokens && *request.cache_tokens < longest)
    refuse("--cache-tokens is ", *request.cache_tokens, ", but a prompt and its answer may take ", longest,
           ". Give more.");

  const std::unique_ptr<Checkpoint> checkpoint = model.open_weights(gpu);
  Report report(gpu, request.profile);
  Decoder decoder(model.config, *checkpoint, quantization, longest, split);
  if (request.round_activations) decoder.round_activations();
  const std::int64_t room = cache_room(decoder);
  const BatchShape shape = BatchShape::of(job.sequences, request.batch, request.cache_tokens.value_or(room));
  Batch batch(std::move(decoder), model.generation.choice, shape);
  report.loaded();
  // Nothing can be recorded during a profile.
  for (std::int64_t rows = request.profile ? 1 : shape.rows; rows <= shape.rows; ++rows) batch.prepare(rows);
  report.recorded();
  for (std::int64_t round = 0; round < request.repeat; ++round) run(request, model, job, batch, report);
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  examples::Request request;
  examples::GenerationFlags& generation = request.generation;
  const examples::Program program = {
      .name = "generate",
      .usage = "PROMPT | --prompts FILE [options]",
      .flags = {{.name = "prompt",
                 .variable = &request.prompt,
                 .help = "the text to continue",
                 .required = true,
                 .replaced_by = "prompts"},
                {"prompts", &request.prompts, "a file with a prompt on each line; each answer is a line of JSON"},
                {.name = "batch",
                 .variable = &request.batch,
                 .help = "the most prompts that run together",
                 .least = 1,
                 .most = 4096},
                {"cache-tokens", &request.cache_tokens,
                 "the most tokens in their cache, in place of most of the memory"},
                {"batch-invariant", &request.batch_invariant, "give each prompt the tokens that it would get alone"},
                {"chat", &request.chat, "ask the prompt as a user of a chat model would"},
                {"tokens", &generation.tokens, "the most tokens to make, in place of the model's limit or 256"},
                {"ignore-end", &request.ignore_end, "go on after the model ends its text"},
                {.name = "temperature",
                 .variable = &generation.temperature,
                 .help = "0 takes the likeliest token. Left out, it and the next four are the model's own",
                 .most = 100},
                {"top-k", &generation.top_k, "draw from only so many of the likeliest tokens; 0 is all"},
                {.name = "top-p",
                 .variable = &generation.top_p,
                 .help = "and from only the likeliest whose chances add up to this",
                 .most = 1},
                {.name = "min-p",
                 .variable = &generation.min_p,
                 .help = "and from only those with this share of the likeliest one's chance",
                 .most = 1},
                {.name = "repetition-penalty",
                 .variable = &generation.repetition_penalty,
                 .help = "above 1, tokens that the text has already are less likely",
                 .least = 1,
                 .most = 100},
                {.name = "seed", .variable = &generation.seed, .help = "of the draws", .most = 0x1p53},
                {"quantize", &request.quantize, "8 or 4: pack the weights to so many bits"},
                {"round-activations", &request.round_activations,
                 "round what meets packed weights to 8 bits, which a processor multiplies faster"},
                {"random-weights", &request.random_weights,
                 "a config.json to run with no other file, in place of --model"},
                {"ids", &request.ids, "print token ids: the prompt's, and on a second line the new ones"},
                {"logits", &request.logits, "save the logits after each prompt as this .npy file"},
                {.name = "repeat", .variable = &request.repeat, .help = "do and time it all so often", .least = 1},
                {"profile", &request.profile, "time each kernel alone, and print the slowest"}},
      .less_memory = "Try --quantize 4, fewer --tokens or another --device.",
      .models = "a folder, a GGUF file, or a name on the hub"};
  return program.run(argc, argv, request.choice, [&] { examples::generate(request); });
}

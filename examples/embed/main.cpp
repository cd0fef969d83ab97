// Ranks a file's lines by how near their meaning is to a query's, with a BERT-style sentence encoder.
#include <cmath>
#include <cstdio>
#include <iomanip>
#include <iostream>

#include "examples/common/program.hpp"
#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"
#include "examples/embed/search.hpp"
#include "examples/embed/sentence_encoder.hpp"

namespace examples {
namespace {

struct Request {
  ModelChoice choice = {"sentence-transformers/all-MiniLM-L6-v2"};
  std::string file, query, out;
  std::int64_t top = 10, batch_tokens = 0, repeat = 1;
  bool ids = false;

  /// A processor is busy with a small batch, which has less padding and stays in its caches.
  [[nodiscard]] std::int64_t batch_tokens_on(const giz::Gpu& gpu) const {
    if (batch_tokens > 0) return batch_tokens;
    return gpu.target().is_processor() ? 512 : 16384;
  }
};

void embed(const Request& request) {
  if (request.query.empty() && request.out.empty() && !request.ids)
    refuse("there is nothing to do. Give --query TEXT, or --out FILE.npy.");
  if (request.ids && !(request.query.empty() && request.out.empty()))
    refuse("--ids only prints the tokens. Leave it out to use --query or --out.");
  expect_utf8(request.query, "the query");
  expect_npy_target(request.out, request.file);
  const std::vector<std::string> lines = read_lines(path_of(request.file));
  const SentenceConfig config{ModelFiles(request.choice.model)};
  const BertConfig bert(config.model);
  const Tokenizer tokenizer(config.files, config.model, config.lowers);
  if (request.ids) {
    for (const Ids& sentence : tokenize(lines, config.usual_prompt, tokenizer, config).sentences)
      std::cout << line_of_ids(sentence);
    return;
  }

  const giz::Gpu gpu = giz::open_or_cpu(request.choice.device);
  Weights weights(gpu, request.choice.dtype_for(config.model), config.files.weights());
  const SentenceEncoder encoder(bert, config.pooling, weights);
  std::int64_t shortened = 0;
  const auto encode = [&](giz::List<std::string> texts, const std::string& prompt) {
    const Tokenized tokenized = tokenize(texts, prompt, tokenizer, config);
    shortened = tokenized.shortened;
    const giz::Array vectors = encoder.encode(tokenized.sentences, tokenized.skipped, request.batch_tokens_on(gpu));
    if (!std::isfinite(vectors.sum().to_tensor().floats()[0])) refuse_nan("a vector", weights.dtype());
    return vectors;
  };
  const std::string& prompt = request.out.empty() ? config.document_prompt : config.usual_prompt;
  giz::Array vectors;
  giz::Tensor on_host;
  for (std::int64_t round = 0; round < request.repeat; ++round) {
    gpu.sync();
    const std::int64_t start = gpu.now();
    vectors = encode(lines, prompt);
    on_host = vectors.to_tensor();
    const double seconds = seconds_since(gpu, start);
    std::fprintf(stderr, "%zu lines in %.3f s on %s: %.1f lines/s\n", lines.size(), seconds, gpu.name().c_str(),
                 static_cast<double>(lines.size()) / seconds);
  }
  const std::string kept =
      text_of("only the ", tokenizer.truncates_left() ? "last " : "first ", config.most_tokens, " tokens count\n");
  if (shortened > 0) std::cerr << "of " << shortened << " long lines, " << kept;
  if (!request.out.empty()) giz::save_npy(path_of(request.out), on_host);
  if (request.query.empty()) return;
  if (prompt != config.document_prompt) vectors = encode(lines, config.document_prompt);
  const giz::Array query = encode({request.query}, config.query_prompt);
  if (shortened > 0) std::cerr << "of the query, " << kept;
  for (const auto [row, score] : best_matches(lines, similarities(query, vectors, config.similarity), request.top))
    std::cout << std::fixed << std::setprecision(4) << score << '\t' << row + 1 << '\t' << lines[row] << '\n';
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  examples::Request request;
  const examples::Program program = {
      .name = "embed",
      .usage = "--query TEXT FILE [options]",
      .flags =
          {{.name = "file", .variable = &request.file, .help = "UTF-8 text, one sentence a line", .required = true},
           {"query", &request.query, "print the nearest lines: similarity, line number and text"},
           {"top", &request.top, "how many lines to print"},
           {"out", &request.out, "save the vectors as this .npy file, one row for each line"},
           {"batch-tokens", &request.batch_tokens, "the size of a batch; 0 is what suits the device"},
           {.name = "repeat",
            .variable = &request.repeat,
            .help = "embed the lines this often, to time it warm",
            .least = 1},
           {"ids", &request.ids, "only print each line's token ids"}},
      .less_memory = "Try --dtype f16, a smaller --batch-tokens or another --device."};
  return program.run(argc, argv, request.choice, [&] { examples::embed(request); });
}

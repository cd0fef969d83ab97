// Ranks a file's lines by how near their meaning is to a query's, with a BERT-style sentence encoder.
#include <cstdio>
#include <iomanip>
#include <iostream>

#include "examples/common/program.hpp"
#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"
#include "examples/common/tokenizer/tokenizer.hpp"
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
    return gpu.target().vector_bytes > 0 ? 512 : 16384;
  }
};

/// Blank lines mean nothing, and are left out.
void print_ranking(const std::vector<std::string>& lines, const giz::Array& vectors, const giz::Array& query,
                   std::int64_t top) {
  const giz::Array similarities = giz::linear(normalized(query), normalized(vectors));
  const std::vector<float> scores = similarities.to_tensor().floats();
  for (const std::int64_t row : similarities.neg().argsort().to_tensor().ints()) {
    if (lines[row].find_first_not_of(" \t") == std::string::npos) continue;
    if (top-- == 0) break;
    std::cout << std::fixed << std::setprecision(4) << scores[row] << '\t' << row + 1 << '\t' << lines[row] << '\n';
  }
}

void embed(const Request& request) {
  if (request.query.empty() && request.out.empty() && !request.ids)
    refuse("there is nothing to do. Give --query TEXT, or --out FILE.npy.");
  expect_utf8(request.query, "the query");
  const std::vector<std::string> lines = read_lines(request.file);
  const ModelFiles files(request.choice.model);
  const Json config_file = files.json("config.json");
  const BertConfig config(config_file);
  const Pooling pooling(files, config);
  const Tokenizer tokenizer(files.json("tokenizer.json"), config.vocabulary);
  std::int64_t shortened = 0;
  const auto tokenize = [&](giz::List<std::string> texts) {
    std::vector<Ids> sentences;
    shortened = 0;
    for (const std::string& text : texts) {
      shortened += std::ssize(sentences.emplace_back(tokenizer.encode(text))) > pooling.most_tokens ? 1 : 0;
      tokenizer.truncate(sentences.back(), pooling.most_tokens);
    }
    return sentences;
  };
  if (request.ids) {
    for (const Ids& sentence : tokenize(lines)) print_ids(sentence);
    return;
  }

  const giz::Gpu gpu = giz::open_or_cpu(request.choice.device);
  Weights weights(gpu, request.choice.dtype_for(config_file), files.weights());
  const SentenceEncoder encoder(config, pooling, weights);
  giz::Array vectors;
  giz::Tensor on_host;
  for (std::int64_t round = 0; round < request.repeat; ++round) {
    gpu.sync();
    const std::int64_t start = gpu.now();
    vectors = encoder.encode(tokenize(lines), request.batch_tokens_on(gpu));
    on_host = vectors.to_tensor();
    const double seconds = seconds_since(gpu, start);
    std::fprintf(stderr, "%zu lines in %.3f s on %s: %.1f lines/s\n", lines.size(), seconds, gpu.name().c_str(),
                 static_cast<double>(lines.size()) / seconds);
  }
  if (shortened > 0)
    std::cerr << "of " << shortened << " long lines, only the first " << pooling.most_tokens << " tokens count\n";
  if (!request.out.empty()) giz::save_npy(request.out, on_host);
  if (request.query.empty()) return;
  const giz::Array query = encoder.encode(tokenize({request.query}), request.batch_tokens_on(gpu));
  if (shortened > 0) std::cerr << "of the query, only the first " << pooling.most_tokens << " tokens count\n";
  print_ranking(lines, vectors, query, request.top);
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

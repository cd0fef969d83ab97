// The C++ of the page: embed's search, as four steps that worker.js calls in turn. Each takes a text, and gives JSON
// that lasts until the next call.
#include <cmath>
#include <nlohmann/json.hpp>

#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"
#include "examples/embed/search.hpp"
#include "examples/embed/sentence_encoder.hpp"

namespace examples {
namespace {

using Answer = nlohmann::json;

/// Small batches leave the GPU time to draw the visitor's screen.
constexpr std::int64_t batch_tokens = 4096, shown_lines = 10;

struct Model {
  Model(const giz::Gpu& gpu, const std::string& name)
      : config(ModelFiles(name)),
        tokenizer(config.files, config.model, config.lowers),
        weights(gpu, giz::DType::f32, config.files.weights()),
        encoder(BertConfig(config.model), config.pooling, weights) {}

  [[nodiscard]] giz::Array encode(const Tokenized& tokenized) const {
    const giz::Array vectors = encoder.encode(tokenized.sentences, tokenized.skipped, batch_tokens);
    if (!std::isfinite(vectors.sum().item<float>())) refuse("a vector came out NaN or infinite.");
    return vectors;
  }

  SentenceConfig config;
  Tokenizer tokenizer;
  Weights weights;
  SentenceEncoder encoder;
};

class Search {
 public:
  Answer open(const std::string& device) {
    gpu_ = giz::open_or_cpu({.device = device, .cache = "off"});
    gpu_.force(0);  // Tuning would compile each product several times, at every visit.
    return {{"device", gpu_.name()}};
  }

  Answer load(const std::string& name) {
    model_ = std::make_unique<const Model>(gpu_, name);
    return Answer::object();
  }

  Answer read(const std::string& file) {
    std::vector<std::string> lines = read_lines(file);
    if (lines.empty()) refuse(file, " is empty.");
    const Tokenized tokenized = tokenize(lines, model_->config.document_prompt, model_->tokenizer, model_->config);
    vectors_ = model_->encode(tokenized);
    lines_ = std::move(lines);
    return {{"lines", lines_.size()}, {"shortened", tokenized.shortened}};
  }

  Answer rank(const std::string& query) {
    const SentenceConfig& config = model_->config;
    const giz::Array vector = model_->encode(tokenize({query}, config.query_prompt, model_->tokenizer, config));
    Answer matches = Answer::array();
    for (const auto [row, score] : best_matches(lines_, similarities(vector, vectors_, config.similarity), shown_lines))
      matches.push_back({{"score", score}, {"line", row + 1}, {"text", lines_[row]}});
    return {{"matches", matches}};
  }

 private:
  giz::Gpu gpu_;
  std::unique_ptr<const Model> model_;
  std::vector<std::string> lines_;
  giz::Array vectors_;
};

const char* take_step(Answer (Search::*step)(const std::string&), const char* text) {
  static Search search;
  static std::string written;
  Answer answer;
  try {
    answer = (search.*step)(text);
  } catch (const std::bad_alloc&) {
    answer = {{"error", "the page has no more memory. Try a smaller file."}};
  } catch (const std::exception& error) {
    answer = {{"error", error.what()}};
  }
  written = answer.dump(-1, ' ', false, Answer::error_handler_t::replace);
  return written.c_str();
}

}  // namespace

extern "C" {
const char* open_device(const char* device) { return take_step(&Search::open, device); }
const char* load_model(const char* name) { return take_step(&Search::load, name); }
const char* read_text_file(const char* file) { return take_step(&Search::read, file); }
const char* rank_lines(const char* query) { return take_step(&Search::rank, query); }
}

}  // namespace examples

// Writing the answers to standard output in the order of their prompts, whatever order their tokens come in.
#pragma once

#include "examples/common/tokenizer/tokenizer.hpp"

namespace examples {

class Printer {
 public:
  /// With no `tokenizer` it prints ids. With `lines`, each answer is a JSON object that names its prompt's line.
  /// Otherwise it follows its `opening`, and is streamed.
  Printer(const Tokenizer* tokenizer, std::vector<std::string> openings, std::vector<std::int64_t> lines);

  void add(std::size_t number, std::int32_t token, bool is_end);
  void finish(std::size_t number);
  void flush();
  /// Ends a line that was begun.
  void break_off();

  [[nodiscard]] bool met_end_token(std::size_t number) const { return answers_[number].met_end_token; }

 private:
  struct Answer {
    /// What has yet to be written.
    std::string text;
    bool has_started = false, met_end_token = false, is_finished = false;
  };

  const Tokenizer* tokenizer_;
  std::vector<Answer> answers_;
  std::vector<std::int64_t> lines_;
  /// The first that is not wholly written.
  std::size_t current_ = 0;
};

}  // namespace examples

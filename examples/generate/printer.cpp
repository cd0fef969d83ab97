#include "examples/generate/printer.hpp"

#include <iostream>
#include <utility>

#include "examples/common/program.hpp"
#include "examples/common/refuse.hpp"

namespace examples {

Printer::Printer(const Tokenizer* tokenizer, std::vector<std::string> openings, std::vector<std::int64_t> lines)
    : tokenizer_(tokenizer), lines_(std::move(lines)) {
  for (std::string& opening : openings) answers_.push_back({.text = std::move(opening)});
}

void Printer::add(std::size_t number, std::int32_t token, bool is_end) {
  Answer& answer = answers_[number];
  if (tokenizer_ == nullptr) answer.text += text_of(answer.has_started ? " " : "", token);
  if (tokenizer_ != nullptr && !is_end) answer.text += tokenizer_->bytes_of(token);
  answer.has_started = true;
  answer.met_end_token = is_end;
}

void Printer::finish(std::size_t number) {
  Answer& answer = answers_[number];
  if (!lines_.empty())
    answer.text = text_of(R"({"line": )", lines_[number], R"(, "text": )", quoted_as_json(answer.text),
                          R"(, "ended": )", std::boolalpha, answer.met_end_token, '}');
  answer.text += '\n';
  answer.is_finished = true;
}

void Printer::flush() {
  for (; current_ < answers_.size(); ++current_) {
    Answer& answer = answers_[current_];
    if (answer.is_finished || (answer.has_started && lines_.empty())) std::cout << std::exchange(answer.text, {});
    if (!answer.is_finished) break;
  }
  flush_output();
}

void Printer::break_off() {
  flush();
  if (answers_[current_].has_started && lines_.empty()) std::cout << '\n' << std::flush;
}

}  // namespace examples

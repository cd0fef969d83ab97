#include "examples/common/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "examples/common/refuse.hpp"

namespace examples {
namespace {

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message = {};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

auto new_match() {
  return std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)>(pcre2_match_data_create(1, nullptr),
                                                                        &pcre2_match_data_free);
}

}  // namespace

struct Pattern::Code {
  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> compiled;
};

Pattern::Pattern(std::string_view expression) {
  int error = 0;
  PCRE2_SIZE place = 0;
  Code code = {{pcre2_compile(units_of(expression), expression.size(), PCRE2_UTF | PCRE2_UCP, &error, &place, nullptr),
                &pcre2_code_free}};
  if (!code.compiled)
    refuse("a pattern of the tokenizer does not compile: ", message_of(error), ". Choose another model.");
  pcre2_jit_compile(code.compiled.get(), PCRE2_JIT_COMPLETE);  // Where it cannot, matching is only slower.
  code_ = std::make_shared<const Code>(std::move(code));
}

bool Pattern::matches(std::string_view text) const {
  return pcre2_match(code_->compiled.get(), units_of(text), text.size(), 0, 0, new_match().get(), nullptr) >= 0;
}

void Pattern::split(std::string_view text, const std::function<void(std::string_view, bool)>& visit) const {
  const auto match = new_match();
  const PCRE2_SIZE* const bounds = pcre2_get_ovector_pointer(match.get());
  std::size_t done = 0;
  for (; done < text.size(); done = bounds[1]) {
    const int result = pcre2_match(code_->compiled.get(), units_of(text), text.size(), done,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) return visit(text.substr(done), false);
    if (result < 0) refuse("the tokenizer cannot split the text: ", message_of(result), ". Shorten it.");
    if (bounds[0] > done) visit(text.substr(done, bounds[0] - done), false);
    visit(text.substr(bounds[0], bounds[1] - bounds[0]), true);
  }
}

}  // namespace examples

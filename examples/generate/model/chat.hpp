// Asking a chat model in its own format.
#pragma once

#include "examples/common/tokenizer/tokenizer.hpp"

namespace examples {

/// The model's chat template, if it has one. A GGUF model has no `files`.
[[nodiscard]] std::optional<std::string> chat_template_of(const std::optional<ModelFiles>& files,
                                                          const Tokenizer& tokenizer);

/// What a known template makes of one turn of the user's.
struct ChatFormat {
  /// Around the question. `before` may hold the codes of strftime.
  std::string before, after;
  /// The token that closes a turn.
  std::string closing;
  bool starts_with_bos = false, trims = false;
};

class Chat {
 public:
  /// A template that is not known is refused. With none, the format is that of the tokenizer's special tokens.
  Chat(const std::optional<std::string>& chat_template, const Tokenizer& tokenizer);

  /// The user's turn, and the start of the answer.
  [[nodiscard]] Ids prompt_for(std::string_view question) const;
  /// The tokens that end the answer, which the model's configuration need not name.
  [[nodiscard]] Ids ends() const;

 private:
  const Tokenizer& tokenizer_;
  /// A template writes its own special tokens. Without one, the tokenizer adds them.
  bool has_template_;
  ChatFormat format_;
};

}  // namespace examples

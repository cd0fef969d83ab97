#include "examples/generate/model/chat.hpp"

#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include <algorithm>
#include <ctime>
#include <iomanip>

#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"

namespace examples {
namespace {

ChatFormat chatml(const std::string& system = "", const std::string& answer = "") {
  return {.before = (system.empty() ? "" : "<|im_start|>system\n" + system + "<|im_end|>\n") + "<|im_start|>user\n",
          .after = "<|im_end|>\n<|im_start|>assistant\n" + answer,
          .closing = "<|im_end|>"};
}

ChatFormat llama3(const std::string& date = "") {
  const auto header = [](const std::string& role) { return "<|start_header_id|>" + role + "<|end_header_id|>\n\n"; };
  const std::string system = "Cutting Knowledge Date: December 2023\nToday Date: " + date + "\n\n<|eot_id|>";
  return {.before = (date.empty() ? "" : header("system") + system) + header("user"),
          .after = "<|eot_id|>" + header("assistant"),
          .closing = "<|eot_id|>",
          .starts_with_bos = true,
          .trims = true};
}

ChatFormat granite(char gap) {
  const auto header = [](const std::string& role) { return "<|start_of_role|>" + role + "<|end_of_role|>"; };
  return {.before = text_of(header("system"), "Knowledge Cutoff Date: April 2024.", gap, "Today's Date: %B %d, %Y.",
                            gap, "You are Granite, developed by IBM. You are a helpful AI assistant.<|end_of_text|>\n",
                            header("user")),
          .after = "<|end_of_text|>\n" + header("assistant"),
          .closing = "<|end_of_text|>"};
}

ChatFormat r1_distill() {
  return {.before = "<｜User｜>", .after = "<｜Assistant｜><think>\n", .closing = "", .starts_with_bos = true};
}

/// A template is a program, so only its whole text tells what it does. Publishers revise theirs, so each has a few.
struct KnownTemplate {
  const char* name;
  std::vector<std::uint64_t> digests;
  ChatFormat format;
};

std::vector<KnownTemplate> known_templates() {
  return {
      {"ChatML", {0x408946d744ba89ee, 0xb885985d8b9a5a01}, chatml()},
      {"SmolLM2", {0x406244e5f006a13a}, chatml("You are a helpful AI assistant named SmolLM, trained by Hugging Face")},
      {"Qwen 2", {0x301e91d166cf9b9f, 0x313c84272ce8fceb}, chatml("You are a helpful assistant.")},
      {"Qwen 2 Base", {0x999a8f7ad39e713d}, chatml("You are a helpful assistant")},
      {"Qwen 2.5",
       {0x14f39dfcc63bcdcb, 0x6c6a0622eaf6ffdd},
       chatml("You are Qwen, created by Alibaba Cloud. You are a helpful assistant.")},
      {"Qwen 3", {0xa2f2632e64077a8e, 0xebed4c75e31de940, 0x438e1930d4ab6761, 0x8ef1e1cee9284783}, chatml()},
      {"Qwen 3 Thinking", {0xc68428161ee78838}, chatml("", "<think>\n")},
      {"Llama 3", {0xdcdc8f0c69cd885e, 0xfaadb0599d3f8825}, llama3()},
      {"Llama 3.1 and 3.3", {0xc0e2a829a7f6e18a}, llama3("26 Jul 2024")},
      {"Llama 3.2", {0xe980fb39e0834855}, llama3("%d %b %Y")},
      {"Granite 3.1", {0x62674d47ed668c1a}, granite('\n')},
      {"Granite 3.3", {0xab278ce52ecf25b7}, granite(' ')},
      {"R1-Distill", {0x786f55549d3ebf99, 0xf09f8a7194651c01}, r1_distill()}};
}

/// XXH64 of the text as Jinja reads it: every line ends in LF, and the last in nothing.
std::uint64_t digest_of(std::string_view source) {
  std::string text;
  for (std::size_t at = 0; at < source.size(); ++at)
    if (source.substr(at, 2) != "\r\n") text += source[at] == '\r' ? '\n' : source[at];
  if (text.ends_with('\n')) text.pop_back();
  return XXH64(text.data(), text.size(), 0);
}

ChatFormat format_of(const std::string& source) {
  const std::uint64_t digest = digest_of(source);
  std::string names;
  for (const KnownTemplate& known : known_templates()) {
    if (std::ranges::count(known.digests, digest) != 0) return known.format;
    names += text_of(names.empty() ? "" : ", ", known.name);
  }
  refuse("the model's chat_template, with the digest ", std::hex, digest,
         ", is none of those that --chat knows: ", names,
         ". Leave --chat out, and write the model's format into the prompt.");
}

ChatFormat format_of(const AddedTokens& tokens) {
  if (tokens.contains("<|im_start|>")) return chatml();
  if (!tokens.contains("<|eot_id|>"))
    refuse("the model has no chat_template, nor the tokens of ChatML or Llama 3. Write its format into the prompt.");
  return llama3();
}

/// As Python does it, which also takes ASCII's four separators for spaces.
std::string_view trimmed(std::string_view text) {
  const auto is_blank = [](std::string_view letter) {
    return !letter.empty() && (is_space(code_points(letter)[0]) || (letter[0] >= 0x1C && letter[0] <= 0x1F));
  };
  while (is_blank(first_letter(text))) text.remove_prefix(first_letter(text).size());
  while (is_blank(last_letter(text))) text.remove_suffix(last_letter(text).size());
  return text;
}

}  // namespace

std::optional<std::string> chat_template_of(const std::optional<ModelFiles>& files, const Tokenizer& tokenizer) {
  if (files && files->has("chat_template.jinja")) return read_file(files->path("chat_template.jinja"));
  const Json entry = tokenizer.config()[files ? "chat_template" : "tokenizer.chat_template"];
  if (!entry) return std::nullopt;
  if (!entry.is_list()) return entry.text();
  for (const Json& named : entry.items())
    if (named["name"].text() == "default") return named["template"].text();
  entry.refuse_as_damaged("one with a template named \"default\"");
}

Chat::Chat(const std::optional<std::string>& chat_template, const Tokenizer& tokenizer)
    : tokenizer_(tokenizer),
      has_template_(chat_template.has_value()),
      format_(chat_template ? format_of(*chat_template) : format_of(tokenizer.added())) {
  const std::time_t now = std::time(nullptr);
  const bool has_bos = chat_template && format_.starts_with_bos && tokenizer.named().contains("bos_token");
  format_.before = text_of(has_bos ? tokenizer.named().at("bos_token") : "",
                           std::put_time(std::localtime(&now), format_.before.c_str()));
}

Ids Chat::prompt_for(std::string_view question) const {
  const std::string text = text_of(format_.before, format_.trims ? trimmed(question) : question, format_.after);
  return has_template_ ? tokenizer_.encode_bare(text) : tokenizer_.encode(text);
}

Ids Chat::ends() const {
  const NamedTokens& named = tokenizer_.named();
  Ids ends;
  for (const std::string& token : {format_.closing, named.contains("eos_token") ? named.at("eos_token") : ""})
    if (tokenizer_.added().contains(token)) ends.push_back(tokenizer_.added().at(token).id);
  return ends;
}

}  // namespace examples

#include "core/src/settings/yaml_entries.hpp"

#include <yaml-cpp/binary.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

constexpr std::string_view binary_tag = "tag:yaml.org,2002:binary";
constexpr std::string_view base64_characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/= \r\n";
constexpr char needs_keys[] = "lines of the form `key: value` are needed";
/// Aliases and sections repeat text, so a small file could otherwise fill the memory.
constexpr std::size_t longest_repeated_text = 256;

int line_of(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

/// Takes the parser's events, not its tree, so that what stands before an error is kept.
class Collector final : public YAML::EventHandler {
 public:
  explicit Collector(std::vector<YamlEntry>& entries) : entries_(entries) {}

  /// The line of the key whose value is being read.
  [[nodiscard]] std::optional<int> open_line() const { return open_ ? std::optional(open_->line) : std::nullopt; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma the parser would start empty documents for ever.
    if (document_start_ == mark.pos) throw YAML::Exception(mark, needs_keys);
    document_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    if (depth_ == 0) return;
    if (!open_) throw YAML::Exception(mark, "a key is missing");
    if (!open_->is_list) close_entry();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw YAML::Exception(
          mark, formatted("an alias must stand for a single value of up to {} bytes", longest_repeated_text));
    take(mark, found->second);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    std::string text = tag == binary_tag ? decoded(mark, value) : value;
    if (anchor != YAML::NullAnchor && text.size() <= longest_repeated_text) anchors_[anchor] = text;
    take(mark, std::move(text));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                       YAML::EmitterStyle::value /*style*/) override {
    require_room_for_more(mark);
    open_->is_list = true;
  }
  void OnSequenceEnd() override { close_entry(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {
    if (depth_ > 0) {
      require_room_for_more(mark);
      if (depth_ > 1) throw YAML::Exception(mark, "keys are nested more than 2 deep");
      if (open_->key.empty() || open_->key.size() > longest_repeated_text)
        throw YAML::Exception(mark, formatted("a section's name must have 1 to {} bytes", longest_repeated_text));
      section_ = open_->key;
      open_.reset();
    }
    ++depth_;
  }
  void OnMapEnd() override {
    --depth_;
    section_.clear();
  }

 private:
  static std::string decoded(const YAML::Mark& mark, const std::string& base64) {
    // yaml-cpp 0.7 reads outside its table for a byte above 127.
    if (base64.find_first_not_of(base64_characters) != std::string::npos)
      throw YAML::Exception(mark, "base64 should follow `!!binary`");
    const std::vector<unsigned char> bytes = YAML::DecodeBase64(base64);
    return {bytes.begin(), bytes.end()};
  }

  void require_room_for_more(const YAML::Mark& mark) const {
    if (!open_) throw YAML::Exception(mark, needs_keys);
    if (open_->is_list) throw YAML::Exception(mark, "a list may hold only single values");
  }

  void take(const YAML::Mark& mark, std::string text) {
    if (depth_ == 0) throw YAML::Exception(mark, needs_keys);
    if (!open_) {
      open_ = YamlEntry{.section = section_, .key = std::move(text), .line = line_of(mark)};
      return;
    }
    open_->values.push_back(std::move(text));
    if (!open_->is_list) close_entry();
  }

  void close_entry() {
    entries_.push_back(*std::move(open_));
    open_.reset();
  }

  std::vector<YamlEntry>& entries_;
  std::optional<YamlEntry> open_;
  std::string section_;
  std::map<YAML::anchor_t, std::string> anchors_;
  std::optional<int> document_start_;
  int depth_ = 0;
};

/// Makes up for two faults of yaml-cpp's. UTF-16, which has zero bytes, is left as it is.
std::string prepared(std::string_view given) {
  if (given.substr(0, 4).find('\0') != given.npos) return std::string(given);
  // It lets a quote stay open if a line break ends the text, and takes no lone carriage return for a line break.
  std::string text(given.substr(0, given.find_last_not_of(" \t\r\n") + 1));
  for (std::size_t at = 0; (at = text.find('\r', at)) != text.npos; ++at)
    if (text[at + 1] != '\n') text[at] = '\n';
  return text;
}

/// A likely cause of an error that no editor shows, or nothing.
std::string invisible_cause(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> causes[] = {{"\xC2\xA0", "has a no-break space"},
                                                                      {"\n\t", "is indented with a tab"}};
  for (const auto& [characters, cause] : causes)
    if (const std::size_t at = text.find(characters); at != text.npos)
      return formatted(" (line {} {})", 1 + std::ranges::count(text.substr(0, at + 1), '\n'), cause);
  return "";
}

}  // namespace

YamlEntries parse_yaml(const std::filesystem::path& file, std::string_view text) {
  YamlEntries result;
  Collector collector(result.entries);
  std::istringstream stream(prepared(text));
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(collector);) {
    }
  } catch (const YAML::ParserException& error) {
    result.problem = error.msg == YAML::ErrorMsg::EOF_IN_SCALAR
                         ? at_line(file, collector.open_line().value_or(line_of(error.mark)), "a quote is not closed")
                         : at_line(file, line_of(error.mark), "it is not valid YAML: " + error.msg);
  } catch (const YAML::Exception& error) {
    result.problem = at_line(file, line_of(error.mark), error.msg);
  }
  if (!result.problem.empty()) result.problem += invisible_cause(text);
  return result;
}

std::string at_line(const std::filesystem::path& file, int line, std::string_view cause) {
  return formatted("{}, line {}: {}", file.string(), line, cause);
}

}  // namespace giz::core

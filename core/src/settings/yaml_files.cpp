#include "core/src/settings/yaml_files.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/settings/values.hpp"
#include "core/src/system/files.hpp"

namespace giz::core {
namespace {

constexpr std::int64_t most_settings_bytes = 1 << 20, most_tunings_bytes = 64 << 20;
constexpr std::int64_t tunings_format = 1;
constexpr std::string_view binary_tag = "tag:yaml.org,2002:binary";
constexpr std::string_view base64_characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/= \r\n";

int line_of(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

std::string at_line(const fs::path& file, const YAML::Mark& mark, std::string_view cause) {
  return formatted("{}, line {}: {}", file.string(), line_of(mark), cause);
}

/// The text of a scalar node.
std::string text_of(const YAML::Node& node) {
  if (!node.IsScalar()) throw YAML::Exception(node.Mark(), "a single value should stand here");
  if (node.Tag() != binary_tag) return node.Scalar();
  // yaml-cpp 0.7 reads outside its table for a byte above 127.
  if (node.Scalar().find_first_not_of(base64_characters) != std::string::npos)
    throw YAML::Exception(node.Mark(), "base64 should follow `!!binary`");
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(node.Scalar());
  return {bytes.begin(), bytes.end()};
}

std::int64_t integer_of(const YAML::Node& node) {
  const std::optional<std::int64_t> number = parse_integer(text_of(node));
  if (!number) throw YAML::Exception(node.Mark(), "a whole number should stand here");
  return *number;
}

YAML::Node require_map(const YAML::Node& node) {
  if (!node.IsMap() && !node.IsNull()) throw YAML::Exception(node.Mark(), "lines of the form `key: value` are needed");
  return node;
}

/// Notes the first problem, and goes on with the rest.
void read_winners(const fs::path& file, const YAML::Node& table, TuningsFile& result) {
  for (const auto& entry : require_map(table)) {
    try {
      result.winners[text_of(entry.first)] = integer_of(entry.second);
    } catch (const YAML::Exception& error) {
      if (result.problem.empty()) result.problem = at_line(file, entry.first.Mark(), error.msg);
    }
  }
}

void read_tunings(const fs::path& file, const std::string& text, TuningsFile& result) {
  const YAML::Node root = require_map(YAML::Load(text));
  if (root.IsNull()) return;
  std::optional<std::int64_t> format;
  std::vector<YAML::Node> tables;
  for (const auto& entry : root) {
    const std::string key = lower_case(text_of(entry.first));
    if (key == "format") format = integer_of(entry.second);
    if (key == "tunings") tables.push_back(entry.second);
  }
  if (!format || *format < 1) throw YAML::Exception(root.Mark(), "`format: 1` is missing");
  if (*format > tunings_format) {
    result.state = TuningsFile::State::unreadable;
    result.problem = formatted("{} has format {}, and this version reads {}", file.string(), *format, tunings_format);
    return;
  }
  for (const YAML::Node& table : tables) read_winners(file, table, result);
}

std::string lines_before(const std::string& text, int line) {
  std::size_t end = 0;
  for (; line > 1 && text.find('\n', end) != text.npos; --line) end = text.find('\n', end) + 1;
  return text.substr(0, end);
}

/// YAML's strings are Unicode, and a key may be any bytes.
bool survives_as_string(const std::string& key) {
  if (std::ranges::all_of(key, [](char c) { return c >= ' ' && c <= '~'; })) return true;
  YAML::Emitter out;
  out << YAML::DoubleQuoted << key;
  try {
    return YAML::Load(out.c_str()).Scalar() == key;
  } catch (const YAML::Exception&) {
    return false;
  }
}

}  // namespace

std::optional<std::vector<SettingsEntry>> read_settings_file(const fs::path& file) {
  const std::optional<std::string> text = read_file(file, most_settings_bytes);
  if (!text) return std::nullopt;
  std::vector<SettingsEntry> entries;
  try {
    for (const auto& entry : require_map(YAML::Load(*text))) {
      std::vector<std::string> values;
      if (entry.second.IsSequence()) {
        for (const YAML::Node& item : entry.second) values.push_back(text_of(item));
      } else if (!entry.second.IsNull()) {
        values.push_back(text_of(entry.second));
      }
      entries.push_back({text_of(entry.first), std::move(values), line_of(entry.first.Mark())});
    }
  } catch (const YAML::Exception& error) {
    throw GpuError(GpuError::Kind::file, at_line(file, error.mark, error.msg));
  }
  return entries;
}

TuningsFile read_tunings_file(const fs::path& file) {
  std::string text;
  try {
    text = read_file(file, most_tunings_bytes).value_or("");
  } catch (const GpuError& error) {
    return {.state = TuningsFile::State::unreadable, .problem = error.what()};
  }
  TuningsFile result;
  // The parser gives nothing of a text with an error, so what comes before the error is parsed again.
  for (int attempts = 3; attempts > 0; --attempts) {
    try {
      read_tunings(file, text, result);
      break;
    } catch (const YAML::Exception& error) {
      if (result.problem.empty()) result.problem = at_line(file, error.mark, error.msg);
      if (text.ends_with('\n')) text.pop_back();
      text = lines_before(text, line_of(error.mark));
    }
  }
  if (result.state == TuningsFile::State::sound && !result.problem.empty()) result.state = TuningsFile::State::damaged;
  return result;
}

std::string tunings_yaml(const std::string& model, const Winners& winners) {
  // The emitter prints numbers through the global locale, so they are handed over as text.
  YAML::Emitter out;
  out << YAML::BeginMap << "format" << std::to_string(tunings_format) << "device" << YAML::DoubleQuoted << model;
  out << "tunings" << YAML::BeginMap;
  for (const auto& [key, choice] : winners) {
    constexpr std::size_t longest_plain_key = 160;  // YAML allows 1024 characters, escapes included.
    if (key.size() > longest_plain_key) out << YAML::LongKey;
    if (survives_as_string(key)) {
      out << YAML::DoubleQuoted << key;
    } else {
      out << YAML::Binary(reinterpret_cast<const unsigned char*>(key.data()), key.size());
    }
    out << std::to_string(choice);
  }
  out << YAML::EndMap << YAML::EndMap;
  return std::string(out.c_str(), out.size()) + '\n';
}

}  // namespace giz::core

#include "core/src/tuning/tunings_file.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/cache/digest.hpp"
#include "core/src/settings/values.hpp"
#include "core/src/settings/yaml_entries.hpp"
#include "core/src/system/files.hpp"

namespace giz::core {
namespace {

constexpr std::int64_t most_bytes = 16 << 20;
/// Any change to what the file may hold raises it, since this version would drop what it does not know.
constexpr std::int64_t format = 1;
constexpr std::string_view file_suffix = ".tunings.yaml", copy_suffix = ".tunings.old";
constexpr std::string_view top_keys[] = {"format", "device", "tunings"};

/// YAML's strings are Unicode, and a key may be any bytes.
bool survives_as_string(const std::string& text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return true;
  YAML::Emitter out;
  out << YAML::DoubleQuoted << text;
  try {
    return YAML::Load(out.c_str()).Scalar() == text;
  } catch (const YAML::Exception&) {
    return false;
  }
}

/// What stands under `tunings:`.
std::string lines_of(const Winners& winners) {
  YAML::Emitter out;
  out << YAML::BeginMap << "tunings" << YAML::BeginMap;
  for (const auto& [key, choice] : winners) {
    constexpr std::size_t longest_plain_key = 160;  // YAML allows 1024 characters, escapes included.
    if (key.size() > longest_plain_key) out << YAML::LongKey;
    if (survives_as_string(key)) {
      out << YAML::DoubleQuoted << key;
    } else {
      out << YAML::Binary(reinterpret_cast<const unsigned char*>(key.data()), key.size());
    }
    out << std::to_string(choice);  // The emitter would print a number through the global locale.
  }
  out << YAML::EndMap << YAML::EndMap;
  const std::string_view text(out.c_str(), out.size());
  return std::string(text.substr(text.find('\n') + 1)) + '\n';
}

std::string heading_for(const std::string& model) {
  YAML::Emitter name;
  name << YAML::DoubleQuoted << model;
  return formatted("format: {}\ndevice: {}\ntunings:\n", format, name.c_str());
}

std::optional<std::int64_t> integer_of(const YamlEntry& entry) {
  return entry.is_list || entry.values.empty() ? std::nullopt : parse_integer(trimmed(entry.values.front()));
}

bool is_winner(const YamlEntry& entry) { return lower_case(entry.section) == "tunings"; }

/// What is wrong with an entry that is no winner, or nothing.
std::string complaint_about(const YamlEntry& entry) {
  const std::string& top = entry.section.empty() ? entry.key : entry.section;
  const std::string key = lower_case(top);
  if (std::ranges::find(top_keys, key) == std::end(top_keys))
    return formatted("`{}` is no key of this file. Did you mean `{}`?", top, nearest(key, top_keys));
  if (!entry.section.empty()) return formatted("`{}` takes a single value", top);
  return key == "tunings" && !entry.values.empty() ? "indented lines of the form `key: choice` should follow" : "";
}

std::vector<fs::path> list_ending_in(const fs::path& folder, std::string_view suffix) {
  std::vector<fs::path> files = list_folder(folder);
  std::erase_if(files, [&](const fs::path& file) { return !file.native().ends_with(suffix); });
  return files;
}

}  // namespace

bool TuningsFile::read() {
  try {
    std::string text = read_file(path_, most_bytes).value_or("");
    if (state_ != State::unreadable && text == text_) return false;
    *this = TuningsFile(path_);
    text_ = std::move(text);
    parse();
  } catch (const GpuError& error) {
    *this = TuningsFile(path_);
    note(State::unreadable, error.what());
  }
  return true;
}

/// The first of the worst problems is the one that is told.
void TuningsFile::note(State state, std::string problem) {
  if (problem.empty() || state <= state_) return;
  state_ = state;
  problem_ = std::move(problem);
}

void TuningsFile::parse() {
  const auto [entries, syntax_problem] = parse_yaml(path_, text_);
  bool has_format = false;
  for (const YamlEntry& entry : entries) {
    const std::optional<std::int64_t> number = integer_of(entry);
    std::string complaint;
    if (is_winner(entry)) {
      if (number) winners_[entry.key] = *number;
      if (!number) complaint = "a whole number should follow the key";
    } else if (entry.section.empty() && lower_case(entry.key) == "format" && !entry.values.empty()) {
      has_format = true;
      if (number != format)
        throw GpuError(GpuError::Kind::file,
                       at_line(path_, entry.line,
                               formatted("it has format {}, and this version reads {}", joined(entry.values), format)));
    } else {
      complaint = complaint_about(entry);
    }
    if (!complaint.empty()) note(State::damaged, at_line(path_, entry.line, complaint));
  }
  note(State::damaged, syntax_problem);
  if (entries.empty()) return;
  if (!has_format) note(State::damaged, at_line(path_, entries.front().line, "`format: 1` is missing"));
  const YamlEntry& last = entries.back();
  takes_lines_ = state_ == State::sound && is_winner(last) &&
                 text_.ends_with('\n' + lines_of({{last.key, winners_.at(last.key)}}));
}

bool TuningsFile::add(const std::string& model, const Winners& added) {
  if (state_ == State::unreadable) throw GpuError(GpuError::Kind::file, problem_);
  Winners news;
  bool appends = takes_lines_;
  for (const auto& [key, choice] : added) {
    const auto known = winners_.find(key);
    if (known != winners_.end() && known->second == choice) continue;
    news.emplace(key, choice);
    appends = appends && known == winners_.end();
  }
  if (news.empty() && (state_ == State::sound || added.empty())) return false;

  // Lines that are only added keep the user's comments, and spare the YAML library all the others.
  if (!appends) news.insert(winners_.begin(), winners_.end());
  std::string text = (appends ? text_ : heading_for(model)) + lines_of(news);
  if (std::ssize(text) > most_bytes)
    throw_error(GpuError::Kind::file, "{} would have more than the {} bytes allowed", path_.string(), most_bytes);
  if (!appends && (state_ == State::damaged || text_.find('#') != text_.npos)) keep_copy();
  save_file(path_, std::array{std::string_view(text)});

  for (const auto& [key, choice] : news) winners_[key] = choice;
  text_ = std::move(text);
  problem_.clear();
  state_ = State::sound;
  takes_lines_ = true;
  return true;
}

/// Named by its contents, so that it replaces no other copy.
void TuningsFile::keep_copy() const {
  const std::string stem = path_.stem().stem();
  replace_file(path_.parent_path() / formatted("{}.{:.8}{}", stem, digest_of({text_}), copy_suffix), text_,
               Durability::flushed);
}

std::vector<fs::path> list_tunings_files(const fs::path& folder) { return list_ending_in(folder, file_suffix); }
std::vector<fs::path> list_tunings_copies(const fs::path& folder) { return list_ending_in(folder, copy_suffix); }

std::string tunings_file_name(std::string_view kind, std::string_view arch, std::string_view model) {
  return formatted("{}-{}-{}{}", to_identifier(kind), to_identifier(arch), to_identifier(model), file_suffix);
}

}  // namespace giz::core

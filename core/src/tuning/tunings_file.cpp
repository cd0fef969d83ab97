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

/// A line of spaces, or nothing, after which `lines` lie within one page of the file. A reader sees all of a write to
/// one page or none of it, even if the writer is killed, so no number is ever cut short.
std::string padding_before(std::string_view lines, std::size_t offset) {
  constexpr std::size_t page = 4096, longest_number = 24;
  const std::size_t whole = lines.size() <= page ? lines.size() : longest_number;
  const std::size_t room = page - (offset + lines.size() - whole) % page;
  return room >= whole ? "" : std::string(room - 1, ' ') + '\n';
}

std::string_view after_padding(std::string_view text) {
  const std::size_t last_break = text.substr(0, text.find_first_not_of(" \n")).rfind('\n');
  return last_break == text.npos ? text : text.substr(last_break + 1);
}

std::string_view before_padding(std::string_view text) {
  return text.ends_with('\n') ? text.substr(0, text.find('\n', text.find_last_not_of(" \n")) + 1) : text;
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
  std::erase_if(files, [&](const fs::path& file) { return !file.string().ends_with(suffix); });
  return files;
}

}  // namespace

Winners TuningsFile::read() {
  std::optional<FileVersion> version;
  try {
    const GrowingFile file(path_);
    if (version_ == file.version()) return {};
    if (std::optional<Winners> news = read_new_lines(file)) return *std::move(news);
    *this = TuningsFile(path_);
    if (file.version().size <= most_bytes) text_ = file.read_from(0);
    version = file.version();  // From here on, a refusal holds until the file changes.
    if (version->size > most_bytes)
      throw_error(GpuError::Kind::file, "{} has more than the {} bytes allowed", path_.string(), most_bytes);
    parse();
  } catch (const GpuError& error) {
    *this = TuningsFile(path_);
    note(State::unreadable, error.what());
  }
  version_ = version;
  return winners_;
}

/// Nothing unless all that happened to the file is what `append` does.
std::optional<Winners> TuningsFile::read_new_lines(const GrowingFile& file) {
  if (!takes_lines_ || !version_ || !file.version().extends(*version_) || file.version().size > most_bytes)
    return std::nullopt;
  // An editor may have written the whole file again in place, which moves its old end.
  const std::size_t overlap = std::min<std::size_t>(text_.size(), 64);
  std::string gained = file.read_from(static_cast<std::int64_t>(text_.size() - overlap));
  if (gained.size() < overlap || !text_.ends_with(gained.substr(0, overlap))) return std::nullopt;
  gained.erase(0, overlap);

  Winners news;
  std::string_view rest = after_padding(gained);
  for (const YamlEntry& entry : parse_yaml(path_, "tunings:\n" + gained).entries) {
    if (!is_winner(entry)) break;
    const std::int64_t choice = integer_of(entry).value_or(0);
    const std::string lines = lines_of({{entry.key, choice}});
    if (!rest.starts_with(lines)) break;
    rest = after_padding(rest.substr(lines.size()));
    take_line(entry.key, news[entry.key] = choice);
  }
  if (!rest.empty()) return std::nullopt;
  text_ += gained;
  version_ = file.version();
  return news;
}

void TuningsFile::take_line(const std::string& key, std::int64_t choice) {
  if (!winners_.insert_or_assign(key, choice).second) ++outdated_lines_;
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
      if (number) take_line(entry.key, *number);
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
                 before_padding(text_).ends_with('\n' + lines_of({{last.key, winners_.at(last.key)}}));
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
  require_room(text.size());
  if (!appends && (state_ == State::damaged || text_.find('#') != text_.npos)) keep_copy();
  save_file(path_, std::array{std::string_view(text)});

  for (const auto& [key, choice] : news) winners_[key] = choice;
  text_ = std::move(text);
  problem_.clear();
  state_ = State::sound;
  takes_lines_ = true;
  if (!appends) outdated_lines_ = 0;
  version_ = GrowingFile(path_).version();
  return true;
}

bool TuningsFile::append(const std::string& key, std::int64_t choice) {
  if (state_ == State::unreadable) throw GpuError(GpuError::Kind::file, problem_);
  if (!takes_lines_) return false;
  if (const auto known = winners_.find(key); known != winners_.end()) {
    if (known->second == choice) return true;
    // Writing the file afresh for each changed winner would take quadratic time.
    if (outdated_lines_ >= winners_.size() / 8) return false;
  }
  std::string lines = lines_of({{key, choice}});
  lines.insert(0, padding_before(lines, text_.size()));
  require_room(text_.size() + lines.size());
  version_ = append_to_file(path_, lines);
  text_ += lines;
  take_line(key, choice);
  return true;
}

void TuningsFile::require_room(std::size_t bytes) const {
  if (bytes > most_bytes)
    throw_error(GpuError::Kind::file, "{} would have more than the {} bytes allowed", path_.string(), most_bytes);
}

/// Named by its contents, so that it replaces no other copy.
void TuningsFile::keep_copy() const {
  const std::string stem = path_.stem().stem().string();
  replace_file(path_.parent_path() / formatted("{}.{:.8}{}", stem, digest_of({text_}), copy_suffix), text_,
               Durability::flushed);
}

std::vector<fs::path> list_tunings_files(const fs::path& folder) { return list_ending_in(folder, file_suffix); }
std::vector<fs::path> list_tunings_copies(const fs::path& folder) { return list_ending_in(folder, copy_suffix); }

std::string tunings_file_name(std::string_view kind, std::string_view arch, std::string_view model) {
  return formatted("{}-{}-{}{}", to_identifier(kind), to_identifier(arch), to_identifier(model), file_suffix);
}

}  // namespace giz::core

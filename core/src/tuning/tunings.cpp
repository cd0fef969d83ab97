#include "core/src/tuning/tunings.hpp"

#include <map>

#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

std::string file_name_of(const Backend& backend) {
  return tunings_file_name(backend.kind(), backend.target().arch, backend.name());
}

Winners read_with_warning(TuningsFile& file) {
  Winners news = file.read();
  // A file that cannot be read cannot be added to either, and one warning is enough for both.
  const bool is_damaged = file.state() == TuningsFile::State::damaged;
  if (!file.problem().empty())
    warn_about((is_damaged ? file.path() : file.path().parent_path()).string(),
               formatted("{}tunings are skipped: {}", is_damaged ? "some " : "", file.problem()));
  return news;
}

}  // namespace

std::shared_ptr<Tunings> Tunings::of(const Backend& backend, const Settings& settings) {
  using ByFile = std::map<fs::path, std::weak_ptr<Tunings>>;
  std::weak_ptr<Tunings>& entry = process_table<ByFile>()[settings.cache.value_or("") / file_name_of(backend)];
  std::shared_ptr<Tunings> tunings = entry.lock();
  if (!tunings) entry = tunings = std::make_shared<Tunings>(backend, settings);
  return tunings;
}

Tunings::Tunings(const Backend& backend, const Settings& settings)
    : model_(backend.name()),
      file_name_(file_name_of(backend)),
      cache_(settings, ""),
      kept_(file_in(settings.cache.value_or(""))) {}

void Tunings::look_once() {
  std::call_once(first_look_, [&] { look_again(); });
}

void Tunings::look_again() {
  if (!cache_.path()) return;
  const std::lock_guard lock(kept_mutex_);
  take_kept();
}

void Tunings::take_kept() {
  const Winners news = read_with_warning(kept_);
  const std::lock_guard lock(mutex_);
  winners_.insert(news.begin(), news.end());
}

std::optional<std::int64_t> Tunings::find(std::string_view key) {
  look_once();
  const std::lock_guard lock(mutex_);
  const auto found = winners_.find(key);
  return found == winners_.end() ? std::nullopt : std::optional(found->second);
}

Winners Tunings::all() {
  look_once();
  const std::lock_guard lock(mutex_);
  return {winners_.begin(), winners_.end()};
}

void Tunings::learn(const Winners& winners) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, choice] : winners) winners_[key] = choice;
  ++epoch_;
}

void Tunings::keep(std::string_view key, std::int64_t choice) {
  {
    const std::lock_guard lock(mutex_);
    if (!winners_.insert_or_assign(std::string(key), choice).second) ++epoch_;
  }
  try {
    if (!cache_.path()) return;
    create_private_folder(*cache_.path());  // It may have been cleared away since it was checked.
    const std::lock_guard lock(kept_mutex_);
    const FolderLock folder_lock(*cache_.path());
    take_kept();
    if (kept_.append(std::string(key), choice)) return;
    // Reading only new lines can miss an edit by hand, which must not be written over.
    kept_ = TuningsFile(kept_.path());
    take_kept();
    kept_.add(model_, {{std::string(key), choice}});
  } catch (const GpuError& error) {
    cache_.warn_of(error);
  }
}

void Tunings::load(const fs::path& folder) {
  TuningsFile file(file_in(folder));
  learn(read_with_warning(file));
}

bool Tunings::save(const fs::path& folder) {
  const Winners winners = all();
  if (winners.empty()) return false;
  create_folder(folder);
  const FolderLock lock(folder);
  TuningsFile file(file_in(folder));
  file.read();
  return file.add(model_, winners);
}

}  // namespace giz::core

// Gpu's methods for tuning: when a key is measured, and when it is not.
#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/system/log.hpp"
#include "core/src/tuning/cold_start.hpp"
#include "core/src/tuning/contest.hpp"

namespace giz {
namespace {

using core::Contest;
using core::Device;
using detail::Handles;

std::optional<std::int64_t> known_winner(Device& device, const Contest& contest) {
  const auto is_offered = [&](std::optional<std::int64_t> winner) {
    return winner && std::ranges::find(contest.choices, *winner) != contest.choices.end();
  };
  std::optional<std::int64_t> winner = device.tunings->find(contest.key);
  if (!is_offered(winner)) winner = device.bundle.winner(contest.key);
  return is_offered(winner) ? winner : std::nullopt;
}

std::int64_t noted(Device& device, std::string_view key, std::int64_t choice) {
  if (device.rehearsal) device.rehearsal->collect(key, choice);
  return choice;
}

/// A checker's speed means nothing, and nor does that of a device that interprets what its bundle lacks.
bool is_worth_timing(const Device& device) {
  const core::Backend::Extensions& extensions = device.backend.extensions();
  return extensions.checker == nullptr && (extensions.compiler != nullptr || !device.bundle.has_images());
}

/// The answer where it takes no measuring.
std::optional<std::int64_t> settled_choice(Device& device, const Contest& contest) {
  if (contest.choices.empty()) throw_usage("tune: `choices` is empty for the key \"{}\"", contest.key);
  if (const std::int64_t forced = device.modes.forced; forced >= 0) {
    const auto count = static_cast<std::int64_t>(contest.choices.size());
    core::raise_to(device.modes.most_forced_choices, count);
    return contest.choices[static_cast<std::size_t>(std::min(forced, count - 1))];
  }
  if (device.modes.dry) return try_each(contest);
  if (const std::optional<std::int64_t> winner = known_winner(device, contest)) return winner;
  return device.settings.tune ? std::nullopt : std::optional(contest.choices[0]);
}

std::int64_t measured_choice(Device& device, const Contest& contest) {
  const core::Claims::Claim claim(device.tuning_claims, "tune", contest.key);
  device.tunings->look_again();
  if (const std::optional<std::int64_t> winner = known_winner(device, contest)) return *winner;
  const std::optional<std::int64_t> winner = find_fastest(device, contest);
  if (winner) {
    ++device.counters.tunes;
    device.tunings->keep(contest.key, *winner);
  } else {
    core::warn_about("tune", formatted("tune: there is no room to save what the work for \"{}\" writes, so it takes "
                                       "the first choice",
                                       contest.key));
  }
  // A cold start reads through more memory than a small model has, which would otherwise lie in the pool for good.
  if (core::ColdStart::applies_to(device)) device.pool.trim();
  return winner.value_or(contest.choices[0]);
}

}  // namespace

std::int64_t Gpu::tune_work(std::string_view key, List<std::int64_t> choices, detail::Callback<void(std::int64_t)> work,
                            List<Buffer> preserve) const {
  Device& device = Handles::usable(*this, "tune");
  core::require_user_key("tune", key);
  for (std::int64_t position = 0; const Buffer& buffer : preserve)
    static_cast<void>(Handles::place(device, buffer, {"tune", "preserve", position++}));
  const Contest contest = {key, choices, work, preserve};
  if (const std::optional<std::int64_t> choice = settled_choice(device, contest)) return noted(device, key, *choice);
  if (device.thread_mode().tape != nullptr)
    throw_usage("tune cannot measure the key \"{}\" while recording. Run the work once before record.", key);
  const std::shared_ptr<Device> open = device_;  // `work` may drop this very handle.
  return noted(device, key, measured_choice(device, contest));
}

std::string Gpu::tunings() const { return core::to_lines(Handles::device(*this, "tunings").tunings->all()); }

void Gpu::learn(std::string_view text) const {
  const core::WinnerLines lines = core::from_lines(text);
  Handles::device(*this, "learn").tunings->learn(lines.winners);
  if (!lines.skipped.empty())
    core::warn("learn: {} lines are not of the form `CHOICE KEY`, and are skipped. The first is line {}.",
               lines.skipped.size(), lines.skipped.front());
}

std::filesystem::path Gpu::tunings_file(const std::filesystem::path& folder) const {
  return Handles::described(*this, "tunings_file").tunings->file_in(folder);
}

void Gpu::force(std::int64_t position) const {
  core::Modes& modes = Handles::device(*this, "force").modes;
  if (position < -1) throw_usage("force: `position` is {}, but must be a position, or -1 to tune again", position);
  modes.most_forced_choices = 0;
  modes.forced = position;
  ++modes.epoch;
}

void load_tunings(const Gpu& gpu, const std::filesystem::path& folder) {
  Handles::device(gpu, "load_tunings").tunings->load(folder);
}

bool save_tunings(const Gpu& gpu, const std::filesystem::path& folder) {
  return Handles::device(gpu, "save_tunings").tunings->save(folder);
}

namespace library {

std::int64_t tune_work(const Gpu& gpu, std::string_view key, List<std::int64_t> choices,
                       detail::Callback<void(std::int64_t)> work) {
  Device& device = Handles::usable(gpu, "tune");
  const core::ModeScope trial(device.backend, {.is_trial = true});
  const Contest contest = {key, choices, work};
  const std::optional<std::int64_t> settled = settled_choice(device, contest);
  if (choices.size() == 1) return choices[0];
  if (settled) return noted(device, key, *settled);
  return noted(device, key, is_worth_timing(device) ? measured_choice(device, contest) : choices[0]);
}

bool wants_every_choice(const Gpu& gpu) {
  const core::Modes& modes = Handles::described(gpu, "tune").modes;
  return modes.dry || modes.forced >= 0;
}

std::uint64_t tuning_epoch(const Gpu& gpu) {
  const Device& device = Handles::described(gpu, "tune");
  return device.modes.epoch + device.tunings->epoch();
}

std::optional<std::int64_t> remembered(const Gpu& gpu, std::string_view key, detail::Callback<std::int64_t()> measure) {
  Device& device = Handles::usable(gpu, "tune");
  if (const std::optional<std::int64_t> known = device.tunings->find(key)) return noted(device, key, *known);
  if (const std::optional<std::int64_t> known = device.bundle.winner(key); known || !device.settings.tune) return known;
  const core::Claims::Claim claim(device.tuning_claims, "tune", key);
  device.tunings->look_again();
  if (const std::optional<std::int64_t> known = device.tunings->find(key)) return noted(device, key, *known);
  const core::ModeScope trial(device.backend, {.is_trial = true});
  const std::int64_t measured = measure();
  ++device.counters.tunes;
  if (!device.modes.dry) device.tunings->keep(key, measured);
  return noted(device, key, measured);
}

}  // namespace library
}  // namespace giz

#include "examples/generate/scheduler.hpp"

#include <algorithm>

#include "examples/common/program.hpp"

namespace examples {

Scheduler::Scheduler(Batch& batch, std::span<const Sequence> sequences, Ids ends, Printer& printer, Report& report)
    : batch_(batch), sequences_(sequences), ends_(std::move(ends)), printer_(printer), report_(report) {}

// Each step is queued before the tokens of the last are read, so the device never waits. A sequence that meets an end
// token thus makes one more, which is dropped.
void Scheduler::run(const std::function<void(const giz::Array&)>& take_logits) {
  while (progress_.size() < sequences_.size() || !running_.empty()) {
    admit(take_logits);
    if (!running_.empty()) {
      batch_.step();
      download_from(0);
    }
    while (downloads_.size() > 1) read_oldest();
    remove_finished();
  }
  while (!downloads_.empty()) read_oldest();
  report_.stepped();
}

void Scheduler::admit(const std::function<void(const giz::Array&)>& take_logits) {
  const std::span<const Sequence> waiting = sequences_.subspan(progress_.size());
  const std::span<const Sequence> admitted = waiting.first(batch_.room_for(waiting));
  if (admitted.empty()) return;
  const std::int64_t first_row = batch_.size();
  std::int64_t tokens = 0;
  for (const Sequence& sequence : admitted) {
    running_.push_back(progress_.size());
    progress_.emplace_back();
    tokens += std::ssize(sequence.prompt);
  }
  report_.stepped();
  take_logits(batch_.admit(admitted));
  download_from(first_row);
  remove_finished();
  report_.prompted(std::ssize(admitted), tokens);
}

void Scheduler::download_from(std::int64_t first_row) {
  downloads_.push_back({batch_.tokens(first_row), {running_.begin() + first_row, running_.end()}});
  for (const std::size_t number : downloads_.back().numbers) ++progress_[number].queued;
}

void Scheduler::read_oldest() {
  const Download download = std::move(downloads_.front());
  downloads_.pop_front();
  const std::vector<std::int64_t> tokens = download.tokens.get().ints();
  for (std::size_t row = 0; row < tokens.size(); ++row) {
    const std::size_t number = download.numbers[row];
    Progress& progress = progress_[number];
    if (progress.has_ended) continue;
    if (tokens[row] < 0) {
      printer_.break_off();
      refuse_nan("the logits", batch_.decoder().dtype());
    }
    const bool is_end = std::ranges::count(ends_, tokens[row]) != 0;
    progress.has_ended = ++progress.read == sequences_[number].most_tokens || is_end;
    report_.count_token();
    printer_.add(number, static_cast<std::int32_t>(tokens[row]), is_end);
    if (progress.has_ended) printer_.finish(number);
  }
  printer_.flush();
}

void Scheduler::remove_finished() {
  for (std::int64_t row = batch_.size() - 1; row >= 0; --row) {
    const std::size_t number = running_[row];
    if (!progress_[number].has_ended && progress_[number].queued < sequences_[number].most_tokens) continue;
    batch_.remove(row);
    running_[row] = running_.back();
    running_.pop_back();
  }
}

}  // namespace examples

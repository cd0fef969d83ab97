// Taking sequences through a batch: each starts as soon as there is room, and leaves as soon as it ends.
#pragma once

#include <deque>

#include "examples/generate/batch.hpp"
#include "examples/generate/printer.hpp"
#include "examples/generate/report.hpp"

namespace examples {

class Scheduler {
 public:
  /// A sequence stops at any of the `ends`.
  Scheduler(Batch& batch, std::span<const Sequence> sequences, Ids ends, Printer& printer, Report& report);

  /// `take_logits` gets those after the prompts, some rows at a time and in their order.
  void run(const std::function<void(const giz::Array&)>& take_logits);

 private:
  struct Progress {
    std::int64_t queued = 0, read = 0;
    bool has_ended = false;
  };
  /// Tokens on their way to the host, and the number of the sequence that each belongs to.
  struct Download {
    giz::Pending tokens;
    std::vector<std::size_t> numbers;
  };

  void admit(const std::function<void(const giz::Array&)>& take_logits);
  void download_from(std::int64_t first_row);
  void read_oldest();
  void remove_finished();

  Batch& batch_;
  std::span<const Sequence> sequences_;
  Ids ends_;
  Printer& printer_;
  Report& report_;
  /// Of the sequences that have started.
  std::vector<Progress> progress_;
  /// For each row of the batch, the number of its sequence.
  std::vector<std::size_t> running_;
  std::deque<Download> downloads_;
};

}  // namespace examples

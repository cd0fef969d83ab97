// The time and the memory that generating took.
#pragma once

#include <giz/gpu.hpp>

namespace examples {

/// Make it before the weights are loaded. Each method ends the phase that it names.
class Report {
 public:
  Report(giz::Gpu gpu, bool profiles) : gpu_(std::move(gpu)), profiles_(profiles), mark_(gpu_.now()) {}

  void loaded();
  void recorded() { record_seconds_ = end_phase(); }
  void stepped() { run_.step_seconds += end_phase(); }
  void prompted(std::int64_t prompts, std::int64_t tokens);
  void count_token() { ++run_.tokens; }
  /// And starts the counts of prompts and steps afresh.
  void print();

 private:
  struct Run {
    std::int64_t prompts = 0, prompt_tokens = 0, tokens = 0;
    double prompt_seconds = 0, step_seconds = 0;
  };

  /// Waits for the device, and gives the seconds since the last call.
  double end_phase();
  void print_profile() const;

  giz::Gpu gpu_;
  bool profiles_;
  std::int64_t mark_, model_bytes_ = 0, most_taken_ = 0;
  double load_seconds_ = 0, record_seconds_ = 0;
  Run run_;
  giz::GpuStats at_first_token_;
};

}  // namespace examples

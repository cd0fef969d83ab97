// The time and the memory that generating took.
#pragma once

#include <giz/gpu.hpp>

namespace examples {

/// Make it before the weights are loaded, and call its methods in their order.
class Report {
 public:
  Report(giz::Gpu gpu, bool profiles) : gpu_(std::move(gpu)), profiles_(profiles), mark_(gpu_.now()) {}

  void loaded();
  void recorded() { record_seconds_ = end_phase(); }
  void prompted(std::int64_t tokens);
  void count_token();
  void print() const;

 private:
  /// Waits for the device, and gives the seconds since the last call.
  double end_phase();
  void print_profile() const;

  giz::Gpu gpu_;
  bool profiles_;
  std::int64_t mark_, prompt_tokens_ = 0, tokens_ = 0, model_bytes_ = 0, most_taken_ = 0;
  double load_seconds_ = 0, record_seconds_ = 0, prompt_seconds_ = 0, step_seconds_ = 0;
  giz::GpuStats at_first_token_;
};

}  // namespace examples

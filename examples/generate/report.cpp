#include "examples/generate/report.hpp"

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <ranges>

#include "examples/common/program.hpp"

namespace examples {
namespace {

double mebibytes(std::int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

}  // namespace

double Report::end_phase() {
  gpu_.sync();
  most_taken_ = std::max(most_taken_, gpu_.taken());
  const double seconds = seconds_since(gpu_, mark_);
  mark_ = gpu_.now();
  return seconds;
}

void Report::loaded() {
  load_seconds_ = end_phase();
  model_bytes_ = gpu_.used();
}

void Report::prompted(std::int64_t prompts, std::int64_t tokens) {
  run_.prompt_seconds += end_phase();
  if (run_.prompts == 0) at_first_token_ = gpu_.stats();
  if (run_.prompts == 0 && profiles_) gpu_.start_profile();
  run_.prompts += prompts;
  run_.prompt_tokens += tokens;
}

void Report::print() {
  if (profiles_) print_profile();
  std::fprintf(stderr, "%s: loaded in %.2f s, recorded in %.2f s, %lld tokens of prompt in %.4f s\n",
               gpu_.name().c_str(), load_seconds_, record_seconds_, static_cast<long long>(run_.prompt_tokens),
               run_.prompt_seconds);
  std::fprintf(stderr, "peak memory %.1f MiB, for %.1f MiB of weights and cache\n",
               mebibytes(std::max({most_taken_, gpu_.taken(), gpu_.peak()})), mebibytes(model_bytes_));
  // Each first token comes from its prompt's work.
  if (run_.tokens > run_.prompts)
    std::fprintf(stderr, "%lld tokens at %.1f tokens/s\n", static_cast<long long>(run_.tokens),
                 static_cast<double>(run_.tokens - run_.prompts) / run_.step_seconds);
  run_ = {};
  mark_ = gpu_.now();
}

void Report::print_profile() const {
  const giz::GpuStats now = gpu_.stats(), &then = at_first_token_;
  const std::vector<giz::KernelTime> kernels = gpu_.profile();
  std::fprintf(stderr, "%10s %9s %9s %10s  kernel\n", "total ms", "each us", "launches", "workgroups");
  for (const giz::KernelTime& kernel : kernels | std::views::take(16)) {
    const auto ns = static_cast<double>(kernel.ns);
    std::fprintf(stderr, "%10.2f %9.1f %9lld %10lld  %s\n", ns * 1e-6, ns * 1e-3 / static_cast<double>(kernel.launches),
                 static_cast<long long>(kernel.launches), static_cast<long long>(kernel.blocks), kernel.key.c_str());
  }
  std::cerr << "after the first token: " << now.compiles + now.cache_hits - then.compiles - then.cache_hits
            << " kernels compiled or loaded, " << now.tunes - then.tunes << " tuned, "
            << now.driver_allocations + now.pool_hits - then.driver_allocations - then.pool_hits
            << " buffers allocated\n";
}

}  // namespace examples

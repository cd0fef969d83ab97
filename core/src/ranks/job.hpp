// What a launcher's variables say of this process.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace giz::core {

struct Job {
  enum class Starter { torchrun, open_mpi, mpich, slurm };

  Starter starter;
  /// The launcher's usual name, for messages.
  std::string_view name;
  int rank = 0, size = 1;
  bool is_one_host = false;
};

/// Nothing with no launcher. Variables that make no sense are a usage error.
[[nodiscard]] std::optional<Job> job_of_process();
/// The process's place among the ranks of its host, or 0.
[[nodiscard]] int local_rank();
/// Where torchrun's ranks meet, as "host:port". It listens on MASTER_PORT itself, so this is the next port.
[[nodiscard]] std::string meeting_address();

}  // namespace giz::core

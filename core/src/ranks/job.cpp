#include "core/src/ranks/job.hpp"

#include "codegen/src/support/fail.hpp"
#include "core/src/settings/values.hpp"
#include "core/src/system/environment.hpp"

namespace giz::core {
namespace {

struct LauncherVariables {
  Job::Starter starter;
  std::string_view name;
  const char *rank, *size, *local_rank, *local_size;
};

/// Innermost first: `srun` may start any of the others. A batch script has SLURM_NTASKS too, but is no step.
constexpr LauncherVariables launchers[] = {
    {Job::Starter::torchrun, "torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {Job::Starter::open_mpi, "Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {Job::Starter::mpich, "MPICH's mpiexec", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {Job::Starter::slurm, "srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID",
     "SLURM_STEP_TASKS_PER_NODE"}};

const LauncherVariables* launcher_of_process() {
  for (const LauncherVariables& launcher : launchers) {
    // `srun --mpi=pmi2` sets MPICH's rank and size, but has local ranks of its own.
    const bool is_sruns = launcher.starter == Job::Starter::mpich && variable(launcher.local_rank).empty() &&
                          !variable("SLURM_STEP_NUM_TASKS").empty();
    if (!variable(launcher.rank).empty() && !variable(launcher.size).empty() && !is_sruns) return &launcher;
  }
  return nullptr;
}

int number_in_variable(const char* name, int least, int most) {
  const std::optional<std::int64_t> number = parse_integer(variable(name));
  if (!number || *number < least || *number > most)
    throw_usage("Group::join: {} is \"{}\", but must be a number from {} to {}", name, variable(name), least, most);
  return static_cast<int>(*number);
}

}  // namespace

std::optional<Job> job_of_process() {
  const LauncherVariables* const launcher = launcher_of_process();
  if (launcher == nullptr) return std::nullopt;
  const int size = number_in_variable(launcher->size, 1, 1 << 20);
  return Job{launcher->starter, launcher->name, number_in_variable(launcher->rank, 0, size - 1), size,
             parse_integer(variable(launcher->local_size)) == size};
}

int local_rank() {
  const LauncherVariables* const launcher = launcher_of_process();
  const std::int64_t rank = launcher != nullptr ? parse_integer(variable(launcher->local_rank)).value_or(0) : 0;
  return rank > 0 && rank <= INT32_MAX ? static_cast<int>(rank) : 0;
}

std::string meeting_address() {
  const std::string_view host = variable("MASTER_ADDR");
  if (host.empty()) throw_usage("Group::join: RANK and WORLD_SIZE are set, as by torchrun, but MASTER_ADDR is not");
  const int port = number_in_variable("MASTER_PORT", 1, 65534) + 1;
  const bool is_bare_ipv6 = host.find(':') != host.npos && !host.starts_with('[');
  return is_bare_ipv6 ? formatted("[{}]:{}", host, port) : formatted("{}:{}", host, port);
}

}  // namespace giz::core

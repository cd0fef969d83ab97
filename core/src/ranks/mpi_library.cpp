#include "core/src/ranks/mpi_library.hpp"

#include <future>
#include <thread>
#include <vector>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/environment.hpp"
#include "core/src/system/exit_status.hpp"
#include "core/src/system/log.hpp"
#include "core/src/system/process.hpp"
#include "core/src/system/shared_objects.hpp"

namespace giz::core {
namespace {

constexpr MpiConstants standard_constants = {0x101, 0x143, 0x21,  0x23,  0x22,  0x247, 0x250,
                                             0x251, 0x258, 0x259, 0x210, 0x214, 2048};
constexpr MpiConstants mpich_constants = {0x44000000, 0x54000001, 0x58000003, 0x58000001, 0x58000002,
                                          0x4c00010d, 0x4c000439, 0x4c00043d, 0x4c00083a, 0x4c00083e,
                                          0x4c00040a, 0x4c00080b, 2};

MpiConstants constants_in(void* library) {
  // MPICH's own library has this function too, and answers -1.
  int major = -1, minor = -1;
  if (void* const version = symbol_in(library, "MPI_Abi_get_version"))
    reinterpret_cast<int (*)(int*, int*)>(version)(&major, &minor);
  const auto object = [&](const char* name) {
    return reinterpret_cast<MpiHandle>(symbol_in(library, formatted("ompi_mpi_{}", name).c_str()));
  };
  if (major >= 1) return standard_constants;
  if (object("comm_world") == 0) return mpich_constants;
  return {object("comm_world"),
          object("errors_return"),
          object("op_sum"),
          object("op_max"),
          object("op_min"),
          object("byte"),
          object("int32_t"),
          object("uint32_t"),
          object("int64_t"),
          object("uint64_t"),
          object("float"),
          object("double"),
          2};
}

std::vector<std::string> mpi_files_for(const Job& job) {
  std::vector<std::string> files;
  const bool is_slurms = job.starter == Job::Starter::slurm;
  if (job.starter == Job::Starter::open_mpi || (is_slurms && !variable("PMIX_RANK").empty()))
    files = {"libmpi.so.40", "libmpi.40.dylib"};
  if (job.starter != Job::Starter::open_mpi)
    files.insert(files.end(), {"libmpi.so.12", "libmpich.so.12", "libmpi.12.dylib"});
  files.emplace_back("libmpi_abi.so.1");
  return files;
}

/// MPI starts and ends on a thread of its own, since both calls wait for all ranks and take no time limit.
struct MpiThread {
  std::promise<int> started;
  std::promise<void> may_end, ended;
  std::chrono::nanoseconds timeout = {};
  std::uint32_t generation = fork_generation;
  const std::atomic<bool>* is_broken = nullptr;
};

void end_mpi(int status) {
  MpiThread& thread = process_table<MpiThread>();
  // A rank that has failed does not wait for the others, so the launcher ends them at once.
  if (status != 0 || *thread.is_broken || thread.generation != fork_generation) return;
  thread.may_end.set_value();
  if (thread.ended.get_future().wait_for(thread.timeout) != std::future_status::ready)
    warn("the other ranks have not ended, so MPI is left unfinalized");
}

}  // namespace

MpiLibrary& MpiLibrary::start(const Job& job, const std::string& chosen, std::int64_t timeout) {
  static std::mutex starting;
  const std::lock_guard lock(starting);
  auto& mpi = process_table<MpiLibrary>();
  if (mpi.is_broken_) refuse_broken();
  if (!mpi.is_started_) {
    mpi.load(job, chosen);
    mpi.initialize(timeout);
    mpi.is_started_ = true;
  }
  int rank = 0, size = 0;
  mpi.call(mpi.rank_in, mpi.constants.world, &rank);
  mpi.call(mpi.size_of, mpi.constants.world, &size);
  if (rank != job.rank || size != job.size)
    throw_unavailable(
        "Group::join: {} started rank {} of {}, but {} takes it for rank {} of {}. They do not match: set "
        "GIZLANG_MPI_LIBRARY to the launcher's own library{}.",
        job.name, job.rank, job.size, mpi.name_, rank, size,
        job.starter == Job::Starter::slurm ? ", or pass --mpi=pmi2 or --mpi=pmix" : "");
  return mpi;
}

void MpiLibrary::load(const Job& job, const std::string& chosen) {
  void* library = nullptr;
  std::vector<std::string> failures;
  for (const std::string& file : chosen.empty() ? mpi_files_for(job) : std::vector{chosen}) {
    name_ = file;
    library = load_global_library(file, failures.emplace_back());
    if (library != nullptr) break;
  }
  if (library == nullptr)
    throw_unavailable("Group::join: no MPI library for {} loads ({}). Set GIZLANG_MPI_LIBRARY to its path.", job.name,
                      failures.front());
  const auto bind = [&]<class Function>(Function*& function, const char* symbol) {
    function = reinterpret_cast<Function*>(symbol_in(library, symbol));
    if (function == nullptr) throw_unavailable("Group::join: {} has no {}, so it is no MPI 3 library.", name_, symbol);
  };
#define GIZ_BIND(name, symbol, ...) bind(name, #symbol);
  GIZ_MPI_CALLS(GIZ_BIND)
#undef GIZ_BIND
  constants = constants_in(library);
  log_debug("loaded {} for {}", name_, job.name);
}

void MpiLibrary::initialize(std::int64_t timeout) {
  int has_started = 0, has_ended = 0;
  call(initialized, &has_started);
  call(finalized, &has_ended);
  if (has_ended != 0) throw_usage("Group::join: the program has finalized MPI already");
  if (has_started != 0) return;

  MpiThread& thread = process_table<MpiThread>();
  thread.timeout = std::chrono::nanoseconds(timeout);
  thread.is_broken = &is_broken_;
  std::future<int> started = thread.started.get_future();
  std::thread([this, &thread, may_end = thread.may_end.get_future()] {
    int provided = 0, is_finalized = 0;
    thread.started.set_value(init_thread(nullptr, nullptr, constants.serialized_threads, &provided));
    may_end.wait();
    if (finalized(&is_finalized) == 0 && is_finalized == 0) finalize();
    thread.ended.set_value();
  }).detach();
  is_broken_ = true;
  if (started.wait_for(thread.timeout) != std::future_status::ready)
    throw_error(GpuError::Kind::driver, "Group::join: not all ranks have come within {} s",
                1e-9 * static_cast<double>(timeout));
  if (const int result = started.get(); result != 0) fail(result);
  is_broken_ = false;
  if (!call_at_exit(end_mpi)) warn("MPI will not be finalized");
}

void MpiLibrary::wait(std::span<MpiHandle> requests, std::int64_t bytes, std::int64_t timeout) {
  // Data moves only inside calls, and a yield costs more than a small message. So it spins for as long as the bytes
  // take at 1 GB/s, and even a long wait sleeps little.
  const std::int64_t spinning_nanoseconds = 20'000 + bytes, yielding_nanoseconds = 1'000'000 + bytes;
  constexpr int tests_between_clocks = 16;
  for (std::int64_t start = 0, waited = 0; waited <= timeout;) {
    for (int tests = waited < spinning_nanoseconds ? tests_between_clocks : 1; tests > 0; --tests) {
      int is_done = 0;
      std::int64_t status[8];  // Larger than any library's.
      call(test, &requests.back(), &is_done, status);
      if (is_done != 0) requests = requests.first(requests.size() - 1);
      if (requests.empty()) return;
    }
    const std::int64_t now = monotonic_nanoseconds();
    if (start == 0) start = now;
    waited = now - start;
    if (waited >= yielding_nanoseconds) {
      std::this_thread::sleep_for(std::chrono::microseconds(1));
    } else if (waited >= spinning_nanoseconds) {
      std::this_thread::yield();
    }
  }
  is_broken_ = true;
  throw_error(GpuError::Kind::driver,
              "the other ranks have not answered within {} s. One has died, or makes other calls",
              1e-9 * static_cast<double>(timeout));
}

MpiHandle MpiLibrary::type_of(DType dtype) const {
  switch (dtype) {
    case DType::i32: return constants.i32;
    case DType::u32: return constants.u32;
    case DType::i64: return constants.i64;
    case DType::u64: return constants.u64;
    case DType::f32: return constants.f32;
    case DType::f64: return constants.f64;
    default: return 0;
  }
}

MpiHandle MpiLibrary::operation_of(plugin::Collective::Reduction reduction) const {
  using enum plugin::Collective::Reduction;
  return reduction == sum ? constants.sum : reduction == max ? constants.max : constants.min;
}

void MpiLibrary::fail(int result) {
  is_broken_ = true;
  char text[1024] = {};
  int length = 0;
  error_string(result, text, &length);
  throw_error(GpuError::Kind::driver, "{} gave error {}: {}", name_, result, static_cast<const char*>(text));
}

void MpiLibrary::refuse_broken() {
  throw_error(GpuError::Kind::driver, "MPI has failed before, and only a new process can use it again");
}

}  // namespace giz::core

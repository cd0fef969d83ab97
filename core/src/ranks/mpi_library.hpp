// The process's MPI library, in any of the three binary interfaces: Open MPI's, MPICH's, and that of MPI 5.
#pragma once

#include <giz/dtype.hpp>
#include <giz/plugin/collectives.hpp>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>

#include "core/src/ranks/job.hpp"

namespace giz::core {

/// A pointer, or in MPICH an int. Every call here takes all of its arguments in registers, where the two are alike.
using MpiHandle = std::uintptr_t;

// X(our name, symbol, parameters...). Each gives an int.
#define GIZ_MPI_CALLS(X)                                                                                             \
  X(initialized, MPI_Initialized, int*)                                                                              \
  X(finalized, MPI_Finalized, int*)                                                                                  \
  X(init_thread, MPI_Init_thread, int*, char***, int, int*)                                                          \
  X(finalize, MPI_Finalize, void)                                                                                    \
  X(error_string, MPI_Error_string, int, char*, int*)                                                                \
  X(rank_in, MPI_Comm_rank, MpiHandle, int*)                                                                         \
  X(size_of, MPI_Comm_size, MpiHandle, int*)                                                                         \
  X(duplicate, MPI_Comm_idup, MpiHandle, MpiHandle*, MpiHandle*)                                                     \
  X(free, MPI_Comm_free, MpiHandle*)                                                                                 \
  X(set_error_handler, MPI_Comm_set_errhandler, MpiHandle, MpiHandle)                                                \
  X(test, MPI_Test, MpiHandle*, int*, void*)                                                                         \
  X(reduce_local, MPI_Reduce_local, const void*, void*, int, MpiHandle, MpiHandle)                                   \
  X(all_reduce, MPI_Iallreduce, const void*, void*, int, MpiHandle, MpiHandle, MpiHandle, MpiHandle*)                \
  X(reduce_scatter, MPI_Ireduce_scatter_block, const void*, void*, int, MpiHandle, MpiHandle, MpiHandle, MpiHandle*) \
  X(all_gather, MPI_Iallgather, const void*, int, MpiHandle, void*, int, MpiHandle, MpiHandle, MpiHandle*)           \
  X(all_to_all, MPI_Ialltoall, const void*, int, MpiHandle, void*, int, MpiHandle, MpiHandle, MpiHandle*)            \
  X(broadcast, MPI_Ibcast, void*, int, MpiHandle, int, MpiHandle, MpiHandle*)                                        \
  X(send, MPI_Isend, const void*, int, MpiHandle, int, int, MpiHandle, MpiHandle*)                                   \
  X(receive, MPI_Irecv, void*, int, MpiHandle, int, int, MpiHandle, MpiHandle*)

struct MpiConstants {
  MpiHandle world, errors_return, sum, max, min, byte, i32, u32, i64, u64, f32, f64;
  int serialized_threads;
};

class MpiLibrary {
 public:
  /// Loads and starts it on the first call, unless the program has, and finalizes it at exit. `chosen` is the user's
  /// file, or empty. It is an error if the library does not see the job that the launcher started.
  [[nodiscard]] static MpiLibrary& start(const Job& job, const std::string& chosen, std::int64_t timeout);

  /// Calls come one at a time. After a failure none is made, since the library may be in any state.
  template <class... Parameters, class... Arguments>
  void call(int (*function)(Parameters...), Arguments... arguments) {
    const std::lock_guard lock(mutex_);
    if (is_broken_) refuse_broken();
    if (const int result = function(arguments...); result != 0) fail(result);
  }
  /// Throws if the requests, which move about `bytes`, have not ended after so many nanoseconds.
  void wait(std::span<MpiHandle> requests, std::int64_t bytes, std::int64_t timeout);

  /// 0 for a dtype that we do not reduce.
  [[nodiscard]] MpiHandle type_of(DType dtype) const;
  [[nodiscard]] MpiHandle operation_of(plugin::Collective::Reduction reduction) const;

  MpiConstants constants = {};
#define GIZ_DECLARE(name, symbol, ...) int (*name)(__VA_ARGS__) = nullptr;
  GIZ_MPI_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE

 private:
  void load(const Job& job, const std::string& chosen);
  void initialize(std::int64_t timeout);
  [[noreturn]] void fail(int result);
  [[noreturn]] static void refuse_broken();

  std::string name_;
  bool is_started_ = false;
  std::mutex mutex_;
  std::atomic<bool> is_broken_ = false;
};

}  // namespace giz::core

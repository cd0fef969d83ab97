// The part of NCCL's binary interface that we use. RCCL has the same names and numbers.
#pragma once

#include <cstddef>

namespace giz::nccl {

using Comm = struct CommObject*;
/// A CUDA or a HIP stream.
using Stream = void*;

struct UniqueId {
  char bytes[128];
};

enum class Result : int { success = 0, system_error = 2, invalid_argument = 4, invalid_usage = 5, remote_error = 6 };
enum class Element : int { i8, u8, i32, u32, i64, u64, f16, f32, f64, bf16 };
enum class Operation : int { sum = 0, max = 2, min = 3 };

}  // namespace giz::nccl

// X(our name, symbol, parameters...). Each gives an nccl::Result.
#define GIZ_NCCL_CALLS(X)                                                                                           \
  X(get_unique_id, ncclGetUniqueId, nccl::UniqueId*)                                                                \
  X(init_rank, ncclCommInitRank, nccl::Comm*, int, nccl::UniqueId, int)                                             \
  X(split, ncclCommSplit, nccl::Comm, int, int, nccl::Comm*, void*)                                                 \
  X(destroy, ncclCommDestroy, nccl::Comm)                                                                           \
  X(abort, ncclCommAbort, nccl::Comm)                                                                               \
  X(get_async_error, ncclCommGetAsyncError, nccl::Comm, nccl::Result*)                                              \
  X(group_start, ncclGroupStart)                                                                                    \
  X(group_end, ncclGroupEnd)                                                                                        \
  X(all_reduce, ncclAllReduce, const void*, void*, std::size_t, nccl::Element, nccl::Operation, nccl::Comm,         \
    nccl::Stream)                                                                                                   \
  X(reduce_scatter, ncclReduceScatter, const void*, void*, std::size_t, nccl::Element, nccl::Operation, nccl::Comm, \
    nccl::Stream)                                                                                                   \
  X(all_gather, ncclAllGather, const void*, void*, std::size_t, nccl::Element, nccl::Comm, nccl::Stream)            \
  X(broadcast, ncclBroadcast, const void*, void*, std::size_t, nccl::Element, int, nccl::Comm, nccl::Stream)        \
  X(send, ncclSend, const void*, std::size_t, nccl::Element, int, nccl::Comm, nccl::Stream)                         \
  X(receive, ncclRecv, void*, std::size_t, nccl::Element, int, nccl::Comm, nccl::Stream)

#include "bench/queues/collectives.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "bench/queues/medians.hpp"
#include "codegen/src/support/fail.hpp"
#include "core/src/ranks/mpi_library.hpp"

namespace giz {
namespace {

/// The function's parameters have the types of the arguments.
template <class... Arguments>
auto bare(void* library, const char* symbol) {
  void* const function = dlsym(library, symbol);
  if (function == nullptr) throw_unavailable("no library that is loaded has {}", symbol);
  return [=](Arguments... arguments) {
    if (const int status = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...); status != 0)
      throw GpuError::from_driver(formatted("{} gave status {}", symbol, status), symbol, status);
  };
}

template <class Call>
Work repeated(int calls, Call call) {
  return [=] {
    for (int made = 0; made < calls; ++made) static_cast<void>(call());
  };
}

/// `times` are the bare calls', the direct ones', and perhaps the replay's.
void print_costs(const Group& group, const std::string& what, int calls, const std::vector<double>& times) {
  if (group.rank() != 0) return;
  std::printf("%-40s bare %8.2f us, repeated %.2f times that", what.c_str(), times[0] / calls, times[1] / times[0]);
  if (times.size() > 2) std::printf(", replayed %.2f", times[2] / times[0]);
  std::printf("\n");
}

}  // namespace

void measure_beside_nccl(const Gpu& gpu, const Group& group) {
  using Id = std::array<std::int32_t, 32>;
  constexpr int rounds = 21, calls = 16, nccl_f32 = 7, nccl_sum = 0;
  constexpr std::int64_t count = 1024;
  void* const nccl = dlopen("libnccl.so.2", RTLD_NOW);
  gpu.enter();
  Id id = {};
  if (group.rank() == 0) bare<Id*>(nccl, "ncclGetUniqueId")(&id);
  const Array shared = group.broadcast(Tensor::from_ints(std::vector(id.begin(), id.end())).on(gpu), 0);
  std::memcpy(id.data(), gpu.download_bytes(shared.buffer()).data(), sizeof id);
  void* comm = nullptr;
  bare<void**, int, Id, int>(nccl, "ncclCommInitRank")(&comm, group.size(), id, group.rank());

  const auto all_reduce =
      bare<std::uint64_t, std::uint64_t, std::size_t, int, int, void*, std::uint64_t>(nccl, "ncclAllReduce");
  const Array x = Array::full(gpu, DType::f32, {count}, 1), y = x + 1;
  const std::uint64_t from = x.buffer().address(), to = y.buffer().address();
  const auto call_in = [&](std::uint64_t stream) { all_reduce(from, to, count, nccl_f32, nccl_sum, comm, stream); };
  const Work theirs = repeated(calls, [&, stream = gpu.stream()] { call_in(stream); });
  const Work ours = repeated(calls, [&] { return group.all_reduce(x); });
  const Work settle = [&] { gpu.sync(); };
  print_costs(group, "all_reduce of 4096 bytes", calls, medians(gpu, rounds, {theirs, ours}, settle));
  {
    // NCCL does more in each call to a communicator that has been captured, so the bare one is captured too.
    const Recording recording = gpu.record(ours),
                    captured = gpu.record([&] { gpu.run_foreign({y.buffer()}, {x.buffer()}, call_in); });
    print_costs(group, "the same, once both have been captured", calls,
                medians(gpu, rounds, {theirs, ours, [&] { gpu.replay(recording); }}, settle));
  }
  gpu.sync();
  bare<void*>(nccl, "ncclCommDestroy")(comm);
}

void measure_beside_mpi(const Gpu& gpu, const Group& group) {
  using Handle = core::MpiHandle;
  using Address = std::uint64_t;
  constexpr int rounds = 101;
  const core::MpiConstants mpi = core::MpiLibrary::start(core::job_of_process().value(), {}, 0).constants;
  const auto barrier = bare<Handle>(RTLD_DEFAULT, "MPI_Barrier");
  const auto all_reduce = bare<Address, Address, int, Handle, Handle, Handle>(RTLD_DEFAULT, "MPI_Allreduce");
  const auto all_gather = bare<Address, int, Handle, Address, int, Handle, Handle>(RTLD_DEFAULT, "MPI_Allgather");
  const auto broadcast = bare<Address, int, Handle, int, Handle>(RTLD_DEFAULT, "MPI_Bcast");
  for (const int bytes : {16, 4 << 10, 64 << 10, 4 << 20}) {
    const int count = bytes / 4, calls = bytes < 1 << 20 ? 16 : 1;
    const Array x = Array::full(gpu, DType::f32, {count}, 1), y = group.all_gather(x);
    const Address from = x.buffer().address(), to = y.buffer().address();
    const auto compare = [&](const char* name, auto theirs, auto ours) {
      const Work direct = repeated(calls, ours), settle = [&] { barrier(mpi.world); };
      const Recording recording = gpu.record(direct);
      print_costs(group, formatted("{} of {} bytes", name, bytes), calls,
                  medians(gpu, rounds, {repeated(calls, theirs), direct, [&] { gpu.replay(recording); }}, settle));
    };
    compare(
        "all_reduce", [&] { all_reduce(from, to, count, mpi.f32, mpi.sum, mpi.world); },
        [&] { return group.all_reduce(x); });
    compare(
        "all_gather", [&] { all_gather(from, count, mpi.f32, to, count, mpi.f32, mpi.world); },
        [&] { return group.all_gather(x); });
    compare("broadcast", [&] { broadcast(to, count, mpi.f32, 0, mpi.world); }, [&] { return group.broadcast(x, 0); });
  }
}

}  // namespace giz

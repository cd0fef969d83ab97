// A stand-in RCCL on top of the stand-in runtime, for ranks in processes of their own.
//
// It listens nowhere: messages are files in the folder STAND_IN_RCCL_FOLDER. Like the real one, a collective whose peer
// has gone waits until it is aborted. With STAND_IN_RCCL_SEES_DEATHS set, it also reports that as an error.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "codegen/src/support/float_bits.hpp"
#include "codegen/src/support/text.hpp"
#include "plugins/common/src/nccl/nccl_abi.hpp"
#include "tests/hip/stand_in/runtime.hpp"

namespace giz::nccl {

struct CommObject : std::enable_shared_from_this<CommObject> {
  std::string name;
  int rank = 0, ranks = 0, card = 0;
  bool is_ended = false;
  Result error = Result::success;
  /// Messages so far, to and from each rank.
  std::map<int, int> sent = {}, received = {};
};

namespace {

namespace fs = std::filesystem;
namespace hip = giz::hip::stand_in;
using hip::require;

constexpr auto invalid = static_cast<hip::Result>(Result::invalid_argument);
constexpr DType dtypes[] = {DType::i8,  DType::u8,  DType::i32, DType::u32, DType::i64,
                            DType::u64, DType::f16, DType::f32, DType::f64, DType::bf16};

std::vector<std::shared_ptr<CommObject>> comms;
thread_local int group_depth = 0;
/// What waits for other ranks comes after a group's sends.
thread_local std::vector<std::pair<Stream, hip::Task>> grouped_waits;

void enqueue_wait(Stream stream, hip::Task task) {
  if (group_depth > 0) return static_cast<void>(grouped_waits.emplace_back(stream, std::move(task)));
  hip::enqueue(static_cast<giz::hip::abi::Stream>(stream), std::move(task));
}

Result serve(const char* symbol, const hip::Task& body) { return static_cast<Result>(hip::serve(symbol, body)); }

fs::path file_named(const std::string& name) { return fs::path(std::getenv("STAND_IN_RCCL_FOLDER")) / name; }

/// A rank holds a lock on its file for as long as it lives.
int lock_file_of(int rank) {
  const int file = open(file_named(formatted("rank{}", rank)).c_str(), O_CREAT | O_RDWR, 0600);
  if (flock(file, LOCK_EX | LOCK_NB) == 0) return file;
  close(file);
  return -1;
}

void post(CommObject& comm, int peer, const std::string& call, std::string_view bytes) {
  const fs::path file = file_named(formatted("{}.{}.{}.{}", comm.name, comm.rank, peer, comm.sent[peer]++));
  std::ofstream(file.string() + ".new") << call << '\n' << bytes;
  fs::rename(file.string() + ".new", file);
}

/// Junk after an abort.
std::string fetch(CommObject& comm, int peer, const std::string& call, std::size_t bytes) {
  const fs::path file = file_named(formatted("{}.{}.{}.{}", comm.name, peer, comm.rank, comm.received[peer]++));
  const bool sees_deaths = std::getenv("STAND_IN_RCCL_SEES_DEATHS") != nullptr && call != "join";
  while (!fs::exists(file)) {
    if (comm.is_ended) return std::string(bytes, '?');
    if (const int lock = sees_deaths ? lock_file_of(peer) : -1; lock >= 0) {
      close(lock);
      if (!fs::exists(file)) comm.error = Result::remote_error;
    }
    hip::yield_to_other_calls();
  }
  std::ostringstream whole;
  whole << std::ifstream(file).rdbuf();
  fs::remove(file);
  std::string text = whole.str();
  require(text.starts_with(call + '\n'), "the ranks' calls differ", invalid);
  return text.erase(0, call.size() + 1);
}

/// Each rank's bytes, in order.
std::vector<std::string> gather(CommObject& comm, const std::string& call, std::string_view own) {
  std::vector<std::string> all(comm.ranks);
  for (int peer = 0; peer < comm.ranks; ++peer) post(comm, peer, call, own);
  for (int peer = 0; peer < comm.ranks; ++peer) all[peer] = fetch(comm, peer, call, own.size());
  return all;
}

Comm join(std::string name, int rank, int ranks) {
  require(rank >= 0 && rank < ranks, "there is no such rank", invalid);
  static const int lock = lock_file_of(rank);
  require(lock >= 0, "two processes have one rank", invalid);
  const auto comm = comms.emplace_back(std::make_shared<CommObject>());
  comm->name = std::move(name), comm->rank = rank, comm->ranks = ranks, comm->card = hip::current_card();
  ++hip::runtime().communicators;
  gather(*comm, "join", "");
  return comm.get();
}

std::shared_ptr<CommObject> alive(Comm comm) {
  require(comm != nullptr && !comm->is_ended, "the communicator has been destroyed or aborted", invalid);
  return comm->shared_from_this();
}

Result end(const char* symbol, Comm comm) {
  return serve(symbol, [&] { alive(comm)->is_ended = true; });
}

std::size_t bytes_in(std::size_t count, Element element) {
  require(static_cast<std::size_t>(element) < std::size(dtypes), "there is no such type", invalid);
  return count * size_of(dtypes[static_cast<int>(element)]);
}

void require_memory(Comm comm, const void* start, std::size_t bytes) {
  require(hip::card_reaches(alive(comm)->card, start, bytes), "a buffer leaves the card's memory", invalid);
}

std::uint64_t combined(DType dtype, Operation operation, std::uint64_t a, std::uint64_t b) {
  const auto pick = [&](auto x, auto y) {
    return operation == Operation::sum ? x + y : operation == Operation::max ? std::max(x, y) : std::min(x, y);
  };
  const auto number = [&](std::uint64_t bits) { return std::bit_cast<double>(convert_float(bits, dtype, DType::f64)); };
  if (is_float(dtype))
    return convert_float(std::bit_cast<std::uint64_t>(pick(number(a), number(b))), DType::f64, dtype);
  const std::int64_t unused = 64 - 8 * size_of(dtype);
  if (!is_signed_integer(dtype) || operation == Operation::sum) return pick(a, b);
  return pick(static_cast<std::int64_t>(a << unused), static_cast<std::int64_t>(b << unused)) >> unused;
}

/// Queues a collective in which each rank gives `given` bytes, and takes the `taken` that `pick` makes of them all.
Result collect(const char* symbol, const std::string& details, const void* from, std::size_t given, void* to,
               std::size_t taken, Comm comm, Stream stream, std::function<std::string(std::vector<std::string>)> pick) {
  return serve(symbol, [&] {
    require_memory(comm, from, given);
    require_memory(comm, to, taken);
    enqueue_wait(stream, [=, held = alive(comm), call = symbol + details] {
      pick(gather(*held, call, {static_cast<const char*>(from), given})).copy(static_cast<char*>(to), taken);
    });
  });
}

Result reduce(const char* symbol, const void* from, void* to, std::size_t count, int parts, Element element,
              Operation operation, Comm comm, Stream stream) {
  const std::size_t size = bytes_in(1, element), bytes = count * size, first = parts > 1 ? comm->rank * bytes : 0;
  const std::string details = formatted(" {} {} {}", count, static_cast<int>(element), static_cast<int>(operation));
  return collect(symbol, details, from, bytes * parts, to, bytes, comm, stream, [=](std::vector<std::string> all) {
    for (std::size_t rank = 1; rank < all.size(); ++rank) {
      for (std::size_t at = first; at < first + bytes; at += size) {
        std::uint64_t a = 0, b = 0;
        std::memcpy(&a, &all[0][at], size), std::memcpy(&b, &all[rank][at], size);
        a = combined(dtypes[static_cast<int>(element)], operation, a, b);
        std::memcpy(&all[0][at], &a, size);
      }
    }
    return all[0].substr(first);
  });
}

}  // namespace

extern "C" {

#define GIZ_DECLARE(name, symbol, ...) Result symbol(__VA_ARGS__);
GIZ_NCCL_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE

const char* ncclGetErrorString(Result result) {
  return result == Result::remote_error ? "remote process exited or there was a network error" : "invalid argument";
}
const char* ncclGetLastError(Comm /*comm*/) { return ""; }

Result ncclGetUniqueId(UniqueId* id) {
  return serve(__func__, [&] {
    const char *const address = std::getenv("NCCL_COMM_ID"), *const interface = std::getenv("NCCL_SOCKET_IFNAME");
    require(interface != nullptr && std::string_view(interface) == "lo", "it would listen on the network", invalid);
    static int made = 0;
    *id = {};
    (address != nullptr ? formatted("{}-{}", address, ++made) : formatted("{}-{}", getpid(), ++made))
        .copy(id->bytes, 127);
  });
}

Result ncclCommInitRank(Comm* comm, int ranks, UniqueId id, int rank) {
  return serve(__func__, [&] { *comm = join(id.bytes, rank, ranks); });
}

Result ncclCommSplit(Comm whole, int color, int key, Comm* part, void* config) {
  return serve(__func__, [&] {
    require(color == 0 && key == alive(whole)->rank && config == nullptr, "the stand-in only duplicates", invalid);
    hip::current_card() = whole->card;
    *part = join(whole->name + "-split", key, whole->ranks);
  });
}

Result ncclCommDestroy(Comm comm) { return end(__func__, comm); }
Result ncclCommAbort(Comm comm) { return end(__func__, comm); }

Result ncclCommGetAsyncError(Comm comm, Result* error) {
  return serve(__func__, [&] { *error = alive(comm)->error; });
}

Result ncclGroupStart() {
  return serve(__func__, [] { ++group_depth; });
}

Result ncclGroupEnd() {
  return serve(__func__, [] {
    require(group_depth > 0, "no group has started", invalid);
    if (--group_depth > 0) return;
    for (auto& [stream, task] : std::exchange(grouped_waits, {})) enqueue_wait(stream, std::move(task));
  });
}

Result ncclAllReduce(const void* from, void* to, std::size_t count, Element element, Operation operation, Comm comm,
                     Stream stream) {
  return reduce(__func__, from, to, count, 1, element, operation, comm, stream);
}

Result ncclReduceScatter(const void* from, void* to, std::size_t count, Element element, Operation operation, Comm comm,
                         Stream stream) {
  return reduce(__func__, from, to, count, comm->ranks, element, operation, comm, stream);
}

Result ncclAllGather(const void* from, void* to, std::size_t count, Element element, Comm comm, Stream stream) {
  const std::size_t bytes = bytes_in(count, element);
  return collect(__func__, formatted(" {}", bytes), from, bytes, to, bytes * comm->ranks, comm, stream,
                 [](const std::vector<std::string>& all) { return joined(all, ""); });
}

Result ncclBroadcast(const void* from, void* to, std::size_t count, Element element, int root, Comm comm,
                     Stream stream) {
  const std::size_t bytes = bytes_in(count, element);
  return collect(__func__, formatted(" {} {}", bytes, root), root == comm->rank ? from : to, bytes, to, bytes, comm,
                 stream, [root](const std::vector<std::string>& all) { return all.at(root); });
}

Result ncclSend(const void* from, std::size_t count, Element element, int peer, Comm comm, Stream stream) {
  return serve(__func__, [&] {
    const std::size_t bytes = bytes_in(count, element);
    require_memory(comm, from, bytes);
    require(peer >= 0 && peer < comm->ranks && (peer != comm->rank || group_depth > 0), "the peer cannot answer",
            invalid);
    hip::enqueue(static_cast<giz::hip::abi::Stream>(stream), [=, held = alive(comm)] {
      post(*held, peer, formatted("send {}", bytes), {static_cast<const char*>(from), bytes});
    });
  });
}

Result ncclRecv(void* to, std::size_t count, Element element, int peer, Comm comm, Stream stream) {
  return serve(__func__, [&] {
    const std::size_t bytes = bytes_in(count, element);
    require_memory(comm, to, bytes);
    enqueue_wait(stream, [=, held = alive(comm)] {
      fetch(*held, peer, formatted("send {}", bytes), bytes).copy(static_cast<char*>(to), bytes);
    });
  });
}

}  // extern "C"
}  // namespace giz::nccl

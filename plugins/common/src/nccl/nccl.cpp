#include "plugins/common/src/nccl/nccl.hpp"

#include <bit>
#include <cstdlib>
#include <future>
#include <thread>

#include "plugins/common/src/environment.hpp"
#include "plugins/common/src/failure.hpp"

namespace giz::nccl {
namespace {

std::byte* start_of(const plugin::Region& region) {
  return region.bytes == 0 ? nullptr : reinterpret_cast<std::byte*>(region.buffer->address()) + region.offset;
}

Operation operation_of(plugin::Collective::Reduction reduction) {
  using enum plugin::Collective::Reduction;
  return reduction == sum ? Operation::sum : reduction == max ? Operation::max : Operation::min;
}

/// With this variable every rank makes the same id, and rank 0 listens at its address. Another library's
/// communicators in this process must not find it set.
class MeetingPlace {
 public:
  explicit MeetingPlace(const char* address) : is_ours_(address != nullptr && add_variable(variable, address)) {}
  MeetingPlace(const MeetingPlace&) = delete;
  MeetingPlace& operator=(const MeetingPlace&) = delete;
  ~MeetingPlace() {
    if (is_ours_) remove_variable(variable);
  }

 private:
  static constexpr char variable[] = "NCCL_COMM_ID";
  bool is_ours_;
};

/// Joining waits for all ranks and takes no time limit, so it runs on a thread that can be left behind.
Comm make_comm(std::function<Comm()> make, std::chrono::steady_clock::time_point deadline, std::int64_t timeout) {
  std::packaged_task<Comm()> task(std::move(make));
  std::future<Comm> made = task.get_future();
  std::thread(std::move(task)).detach();
  if (made.wait_until(deadline) != std::future_status::ready)
    throw_failed(FailureKind::driver, "Group::join: not all ranks have come within {} s",
                 1e-9 * static_cast<double>(timeout));
  return made.get();
}

}  // namespace

Library Library::load(const Source& source) {
  const VendorLibrary loaded(source.files);
  if (!loaded)
    throw_failed(FailureKind::unavailable, "Group::join: {} does not load ({}). Install it, or set {} to its path.",
                 source.name, loaded.failure(), source.setting);
  Library library = {source.name};
  const auto bind = [&](auto& call) {
    if (!loaded.bind(call))
      throw_failed(FailureKind::unavailable, "Group::join: {} has no {}. Set {} to {} 2.18 or later.", loaded.path(),
                   call.symbol, source.setting, source.name);
  };
  bind(library.error_string);
  bind(library.last_error);
#define GIZ_BIND(name, ...) bind(library.name);
  GIZ_NCCL_CALLS(GIZ_BIND)
#undef GIZ_BIND
  return library;
}

void Library::prepare(plugin::JoinRequest& request) const {
  // Left alone, it prefers any interface to the loopback one, and opens a port for diagnostics.
  if (request.is_one_host) add_variable("NCCL_SOCKET_IFNAME", "lo");
  add_variable("NCCL_RAS_ENABLE", "0");
  if (request.address != nullptr || request.rank != 0) return;
  UniqueId id = {};
  check(get_unique_id, &id);
  request.id = std::bit_cast<plugin::GroupId>(id);
}

void Library::check(const char* symbol, Result result) const {
  if (result == Result::success) return;
  throw Failed(FailureKind::driver,
               formatted("{}'s {} gave error {}, {}. {}", name, symbol, static_cast<int>(result), error_string(result),
                         last_error(nullptr)),
               symbol, static_cast<int>(result));
}

std::optional<Element> element_of(DType dtype) {
  switch (dtype) {
    case DType::i8: return Element::i8;
    case DType::u8: return Element::u8;
    case DType::i32: return Element::i32;
    case DType::u32: return Element::u32;
    case DType::i64: return Element::i64;
    case DType::u64: return Element::u64;
    case DType::f16: return Element::f16;
    case DType::bf16: return Element::bf16;
    case DType::f32: return Element::f32;
    case DType::f64: return Element::f64;
    default: return std::nullopt;
  }
}

Membership::Membership(Library library, const plugin::JoinRequest& request, std::function<void()> enter)
    : library_(std::move(library)), rank_(request.rank), ranks_(request.ranks) {
  const std::int64_t timeout = request.timeout_nanoseconds;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(timeout);
  {
    const MeetingPlace place(request.address);
    auto id = std::bit_cast<UniqueId>(request.id);
    if (request.address != nullptr) library_.check(library_.get_unique_id, &id);
    const auto join = [calls = library_, enter = std::move(enter), id, rank = rank_, ranks = ranks_] {
      enter();
      Comm comm = nullptr;
      calls.check(calls.init_rank, &comm, ranks, id, rank);
      return comm;
    };
    data_ = make_comm(join, deadline, timeout);
  }
  const auto split = [calls = library_, whole = data_, rank = rank_] {
    Comm comm = nullptr;
    calls.check(calls.split, whole, 0, rank, &comm, nullptr);
    return comm;
  };
  notes_ = make_comm(split, deadline, timeout);
}

Membership::~Membership() {
  if (is_aborted_) return;
  library_.destroy(notes_);
  library_.destroy(data_);
}

void Membership::in_group(const std::function<void()>& calls) const {
  library_.check(library_.group_start);
  try {
    calls();
  } catch (...) {
    library_.group_end();
    throw;
  }
  library_.check(library_.group_end);
}

void Membership::run(const plugin::Collective& collective, Stream stream) const {
  using enum plugin::Collective::Kind;
  const Library& calls = library_;
  std::byte *const to = start_of(collective.to), *const from = start_of(collective.from);
  const auto given = static_cast<std::size_t>(collective.from.bytes),
             taken = static_cast<std::size_t>(collective.to.bytes);
  const std::size_t part = given / static_cast<std::size_t>(ranks_);
  switch (collective.kind) {
    case all_reduce:
    case reduce_scatter:
      return calls.check(collective.kind == all_reduce ? calls.all_reduce : calls.reduce_scatter, from, to,
                         taken / static_cast<std::size_t>(size_of(collective.dtype)),
                         element_of(collective.dtype).value(), operation_of(collective.reduction), data_, stream);
    case all_gather: return calls.check(calls.all_gather, from, to, given, Element::u8, data_, stream);
    case broadcast:
      return calls.check(calls.broadcast, from != nullptr ? from : to, to, taken, Element::u8, collective.peer, data_,
                         stream);
    case send: return calls.check(calls.send, from, given, Element::u8, collective.peer, data_, stream);
    case receive: return calls.check(calls.receive, to, taken, Element::u8, collective.peer, data_, stream);
    case all_to_all:
      return in_group([&] {
        for (int peer = 0; peer < ranks_; ++peer) {
          const std::size_t at = part * static_cast<std::size_t>(peer);
          calls.check(calls.send, from + at, part, Element::u8, peer, data_, stream);
          calls.check(calls.receive, to + at, part, Element::u8, peer, data_, stream);
        }
      });
  }
}

void Membership::run(const plugin::Collective& collective, const plugin::Collective* beside, Stream stream) const {
  if (beside == nullptr) return run(collective, stream);
  in_group([&] {
    run(collective, stream);
    run(*beside, stream);
  });
}

void Membership::swap_notes(int peer, std::byte* notes, Stream stream) const {
  constexpr std::int64_t bytes = plugin::Communicator::note_bytes;
  constexpr std::size_t count = bytes;
  const std::byte* const own = notes + rank_ * bytes;
  if (peer == plugin::Communicator::everybody)
    return library_.check(library_.all_gather, own, notes, count, Element::u8, notes_, stream);
  in_group([&] {
    library_.check(library_.send, own, count, Element::u8, peer, notes_, stream);
    library_.check(library_.receive, notes + peer * bytes, count, Element::u8, peer, notes_, stream);
  });
}

void Membership::poll() const {
  for (const Comm comm : {data_, notes_}) {
    Result seen = Result::success;
    library_.check(library_.get_async_error, comm, &seen);
    library_.check("collective", seen);
  }
}

// Side by side: freeing the one's memory waits for the device, on which a kernel of the other may be waiting.
void Membership::abort() noexcept {
  is_aborted_ = true;
  const std::future<Result> other =
      std::async(std::launch::async | std::launch::deferred, [&] { return library_.abort(notes_); });
  library_.abort(data_);
  other.wait();
}

}  // namespace giz::nccl

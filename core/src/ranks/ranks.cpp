#include "core/src/ranks/ranks.hpp"

#include "codegen/src/support/fail.hpp"
#include "core/src/ranks/mpi_communicator.hpp"
#include "core/src/ranks/watchdog.hpp"
#include "core/src/recording/tape.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {

using detail::Handles;
using plugin::Communicator;

Ranks::Ranks(Gpu gpu, std::int64_t timeout) : gpu_(std::move(gpu)), device_(Handles::unrecorded(gpu_, "Group::join")) {
  const std::optional<Job> job = job_of_process();
  if (!job || job->size == 1) return;
  rank_ = job->rank;
  size_ = job->size;
  notes_.resize(static_cast<std::size_t>(size_));
  try {
    join(*job, timeout);
  } catch (...) {
    close();
    throw;
  }
}

Ranks::~Ranks() { close(); }

void Ranks::close() noexcept {
  Backend& backend = device_.backend;
  if (backend.is_inherited()) return static_cast<void>(watchdog_.release());  // Its thread stayed in the parent.
  bool is_idle = !backend.is_abandoned();
  try {
    if (is_idle && !backend.is_lost()) device_.queues.wait(uses_.last_write());
  } catch (const GpuError& error) {
    log_debug("a group's last collective did not end: {}", error.what());
    is_idle = backend.is_lost();
  }
  watchdog_.reset();
  if (communicator_ != nullptr && is_idle) communicator_->destroy();
}

void Ranks::join(const Job& job, std::int64_t timeout) {
  Backend& backend = device_.backend;
  plugin::Collectives* const vendors = backend.extensions().collectives;
  Owned<Communicator> through_mpi;
  std::string address;
  if (job.starter != Job::Starter::torchrun) {
    through_mpi =
        join_through_mpi(MpiLibrary::start(job, device_.settings.mpi_library, timeout), backend, job, timeout);
    require_one_kind_of_device(*through_mpi);
  } else if (vendors != nullptr) {
    address = meeting_address();
  } else {
    throw_unavailable(
        "Group::join: the ranks of {} talk through MPI, which torchrun does not start. Use mpirun or srun.",
        backend.kind());
  }
  if (vendors == nullptr) {
    communicator_ = through_mpi.release();
    return;
  }

  plugin::JoinRequest request = {.rank = rank_,
                                 .ranks = size_,
                                 .is_one_host = job.is_one_host,
                                 .timeout_nanoseconds = timeout,
                                 .address = through_mpi ? nullptr : address.c_str()};
  backend.check(vendors->prepare(request));
  if (through_mpi) {
    static_assert(sizeof request.id == Communicator::note_bytes);
    std::vector<plugin::GroupId> ids(static_cast<std::size_t>(size_), request.id);
    backend.check(through_mpi->swap_notes(Communicator::everybody, reinterpret_cast<std::byte*>(ids.data())));
    request.id = ids.front();
  }
  backend.check(vendors->join(request, communicator_));
  watch_for_exit(backend.kind() + " collectives");
  watchdog_ = std::make_unique<Watchdog>(backend, device_.queues, *communicator_, timeout);
  agree({.is_barrier = true});  // The library connects on first use, which is better done before any collective waits.
}

// A rank whose GPU does not open may have taken the cpu, and would wait in another library than the rest.
void Ranks::require_one_kind_of_device(Communicator& communicator) {
  struct Name {
    char text[Communicator::note_bytes] = {};
  } own;
  plugin::set_text(own.text, device_.backend.kind());
  std::vector<Name> names(static_cast<std::size_t>(size_), own);
  device_.backend.check(communicator.swap_notes(Communicator::everybody, reinterpret_cast<std::byte*>(names.data())));
  for (int rank = 0; const Name& name : names) {
    if (text_of(name.text) != text_of(own.text))
      throw_usage("Group::join: rank {} is on {}, but rank {} is on {}. All must have one kind of device.", rank_,
                  text_of(own.text), rank, text_of(name.text));
    ++rank;
  }
}

bool Ranks::reduces(DType dtype) const {
  if (const plugin::Collectives* const vendors = device_.backend.extensions().collectives)
    return vendors->reduces(dtype);
  return size_of(dtype) >= 4;
}

void Ranks::check(plugin::Status status) {
  device_.backend.refuse_if_lost();
  if (status.ok()) return;
  const plugin::Failure failure = *status.failure;
  device_.backend.check(
      plugin::fail(plugin::FailureKind::lost, text_of(failure.message), text_of(failure.call), failure.code));
}

void Ranks::agree(const GroupCall& call) {
  const int peer = call.is_pairwise() ? call.peer : Communicator::everybody;
  CallNote own(call);
  const std::uint64_t signature = own.signature();
  const std::lock_guard lock(agreeing_);
  // Through the host, a collective waits for the other ranks anyway.
  const bool is_due = !watchdog_ || call.is_barrier || history_.is_due(peer, signature);
  if (is_due) {
    own.history = history_.digest(peer);
    notes_[static_cast<std::size_t>(rank_)] = own;
    if (watchdog_) watchdog_->set_waiting(true);
    const plugin::Status status = communicator_->swap_notes(peer, reinterpret_cast<std::byte*>(notes_.data()));
    if (watchdog_) watchdog_->set_waiting(false);
    check(status);
  }
  const int first = call.is_pairwise() ? peer : 0, end = !is_due ? 0 : call.is_pairwise() ? peer + 1 : size_;
  for (int rank = first; rank < end; ++rank)
    if (notes_[static_cast<std::size_t>(rank)].history != own.history)
      check(plugin::fail(
          plugin::FailureKind::usage,
          formatted("ranks {} and {} have disagreed on an earlier call, whose results are wrong", rank_, rank)));
  for (int rank = first; rank < end; ++rank)
    if (const CallNote& other = notes_[static_cast<std::size_t>(rank)]; !own.fits(other))
      throw_usage("{}: the ranks disagree. Rank {} calls {}, and rank {} calls {}.", call.name(), rank_, own.describe(),
                  rank, other.describe());
  history_.add(peer, signature, is_due);
}

void Ranks::refuse_in_trial(std::string_view operation) {
  throw_usage("{}: the work of `tune` cannot hold a collective, since each rank runs it another number of times",
              operation);
}

void Ranks::submit(const GroupCall& call, DType dtype, const Buffer& to, const Buffer& from) {
  const std::string_view operation = call.name();
  static_cast<void>(Handles::usable(gpu_, operation));
  const ThreadMode mode = device_.thread_mode();
  if (mode.undo_log != nullptr) refuse_in_trial(operation);
  if (mode.tape == nullptr) refuse_while_recording_elsewhere(device_, operation);
  plugin::Collective collective = {
      .kind = call.kind, .reduction = call.reduction, .dtype = dtype, .peer = call.peer, .communicator = communicator_};
  Access accesses[2];
  std::size_t count = 0;
  for (const Buffer* const buffer : {&to, &from}) {
    if (!*buffer) continue;
    const Place place = Handles::place(device_, *buffer, {operation, "x"});
    (buffer == &to ? collective.to : collective.from) = place.region;
    accesses[count++] = {&Handles::block(*buffer), place.range(), buffer == &to};
  }
  const std::span<const Access> used(accesses, count);
  const std::int64_t bytes = std::max(collective.to.bytes, collective.from.bytes);
  if (device_.modes.dry) return;
  agree(call);
  if (!watchdog_ && bytes > INT32_MAX)
    throw_usage("{}: it moves {} bytes, but through MPI it can move at most {}. Split the array.", operation, bytes,
                INT32_MAX);
  if (bytes == 0) return;
  if (mode.tape != nullptr)
    return mode.tape->add(RecordedCollective{collective, shared_from_this()}, used, {to ? to : from, from});

  bool is_due = false;
  {
    Turn turn(device_.queues);
    turn.touch(used);
    begin(turn);
    run(turn, collective);
    device_.faults.spread(turn, nullptr, used);
    is_due = turn.add_launches(1);
  }
  if (is_due) device_.queues.mark_and_relieve();
}

void Ranks::begin(Turn& turn) {
  turn.touch(uses_, true);
  if (watchdog_) watchdog_->expect(turn.position());
}

void Ranks::run(Turn&, const plugin::Collective& collective) {
  device_.backend.refuse_if_lost();
  check(communicator_->run(collective));
}

}  // namespace giz::core

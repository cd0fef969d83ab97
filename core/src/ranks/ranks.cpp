#include "core/src/ranks/ranks.hpp"

#include "codegen/src/support/fail.hpp"
#include "core/src/ranks/host_regions.hpp"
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
  histories_.resize(notes_.size());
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
  MpiCommunicator* const mpi = mpi_.release();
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
  if (mpi != nullptr && is_idle) mpi->destroy();
}

void Ranks::join(const Job& job, std::int64_t timeout) {
  Backend& backend = device_.backend;
  plugin::Collectives* const vendors = backend.extensions().collectives;
  Owned<MpiCommunicator> through_mpi;
  std::string address;
  if (job.starter != Job::Starter::torchrun) {
    through_mpi.reset(new MpiCommunicator(MpiLibrary::start(job, device_.settings.mpi_library, timeout), job, timeout));
    require_one_kind_of_device(*through_mpi);
  } else if (vendors != nullptr) {
    address = meeting_address();
  } else {
    throw_unavailable(
        "Group::join: the ranks of {} talk through MPI, which torchrun does not start. Use mpirun or srun.",
        backend.kind());
  }
  if (vendors == nullptr) {
    mpi_ = std::move(through_mpi);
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
    through_mpi->gather(ids.data());
    request.id = ids.front();
  }
  backend.check(vendors->join(request, communicator_));
  watch_for_exit(backend.kind() + " collectives");
  watchdog_ = std::make_unique<Watchdog>(backend, device_.queues, *communicator_, timeout);
  audit_.emplace(device_, *communicator_, size_);
  // The library connects on first use, which is better done before any collective waits.
  agree(CallNote({.is_barrier = true}), 0);
}

// A rank whose GPU does not open may have taken the cpu, and would wait in another library than the rest.
void Ranks::require_one_kind_of_device(MpiCommunicator& communicator) {
  struct Name {
    char text[Communicator::note_bytes] = {};
  } own;
  plugin::set_text(own.text, device_.backend.kind());
  std::vector<Name> names(static_cast<std::size_t>(size_), own);
  communicator.gather(names.data());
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

template <class Work>
void Ranks::checked(Work work) {
  check(plugin::guarded([&] {
    work();
    return plugin::Status();
  }));
}

void Ranks::agree(const CallNote& own, int peer) {
  if (mpi_) return exchange({.kind = own.kind, .peer = peer}, own, nullptr, nullptr);
  const std::uint64_t signature = own.signature();
  const std::lock_guard lock(agreeing_);
  CallHistory& history = histories_[static_cast<std::size_t>(own.is_pairwise() ? peer : rank_)];
  const bool is_due = own.is_barrier != 0 || history.is_due(signature);
  if (is_due) {
    CallNote sent = own;
    sent.history = history.digest();
    notes_[static_cast<std::size_t>(rank_)] = sent;
    watchdog_->set_waiting(true);
    const plugin::Status status = communicator_->swap_notes(own.is_pairwise() ? peer : Communicator::everybody,
                                                            reinterpret_cast<std::byte*>(notes_.data()));
    watchdog_->set_waiting(false);
    check(status);
    require_fitting_notes(sent, peer);
  }
  history.add(signature, is_due);
}

void Ranks::require_fitting_notes(const CallNote& own, int peer) {
  const int first = own.is_pairwise() ? peer : 0, end = own.is_pairwise() ? peer + 1 : size_;
  for (int rank = first; rank < end; ++rank)
    if (notes_[static_cast<std::size_t>(rank)].history != own.history)
      check(plugin::fail(
          plugin::FailureKind::usage,
          formatted("ranks {} and {} have disagreed on an earlier call, whose results are wrong", rank_, rank)));
  for (int rank = first; rank < end; ++rank)
    if (const CallNote& other = notes_[static_cast<std::size_t>(rank)]; rank != rank_ && !own.fits(other))
      throw_usage("{}: the ranks disagree. Rank {} calls {}, and rank {} calls {}.", own.name(), rank_, own.describe(),
                  rank, other.describe());
  for (int rank = 0; rank < size_; ++rank)
    if ((rank == rank_ || (rank >= first && rank < end)) && notes_[static_cast<std::size_t>(rank)].has_fault != 0)
      throw_error(GpuError::Kind::fault, "{}: a kernel has failed on rank {}, so nothing was exchanged", own.name(),
                  rank);
}

void Ranks::exchange(const plugin::Collective& collective, const CallNote& own, std::byte* to, const std::byte* from) {
  const std::lock_guard lock(agreeing_);
  notes_[static_cast<std::size_t>(rank_)] = own;
  checked([&] { mpi_->announce(collective, from, notes_); });
  require_fitting_notes(own, collective.peer);
  checked([&] { mpi_->finish(collective, to, from, own); });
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
  CallNote note(call);
  const bool is_too_large = mpi_ && bytes > INT32_MAX;
  note.is_only_recorded = mpi_ && mode.tape != nullptr ? 1 : 0;
  if (!mpi_ || bytes == 0 || is_too_large || mode.tape != nullptr) agree(note, call.peer);
  note.is_only_recorded = 0;
  if (is_too_large)
    throw_usage("{}: it moves {} bytes, but through MPI it can move at most {}. Split the array.", operation, bytes,
                INT32_MAX);
  if (bytes == 0) return;
  if (mode.tape != nullptr)
    return mode.tape->add(RecordedCollective{collective, note, shared_from_this()}, used, {to ? to : from, from});
  run(collective, note, used);
}

void Ranks::run(const plugin::Collective& collective, CallNote note, std::span<const Access> used) {
  std::optional<HostRegions> regions;
  bool is_due = false;
  {
    Turn turn(device_.queues);
    turn.touch(used);
    begin(turn);
    if (mpi_) {
      checked([&] { regions.emplace(turn, device_.backend, collective); });
      note.has_fault = device_.faults.has_unheard(turn) ? 1 : 0;
    }
    device_.faults.spread(turn, nullptr, used);
    audit(turn, std::array{Audit::Call{collective.kind, collective.peer, note.signature(), &collective}}, nullptr,
          used);
    is_due = turn.add_launches(1);
  }
  // Other threads may use the device while this one waits for the ranks.
  if (regions) device_.faults.naming_own([&] { exchange(collective, note, regions->to(), regions->from()); });
  if (regions && regions->is_result_staged()) {
    Turn turn(device_.queues);
    turn.touch(used);
    regions->write_back(turn);
  }
  if (is_due) device_.queues.mark_and_relieve();
}

void Ranks::begin(Turn& turn) {
  device_.backend.refuse_if_lost();
  turn.touch(uses_, true);
  if (watchdog_) watchdog_->expect(turn.position());
}

void Ranks::audit(Turn& turn, std::span<const Audit::Call> calls, const Suspect* work,
                  std::span<const Access> accesses) {
  if (!audit_) return;
  // The other ranks wait for this one's report, so a failure cannot be tried again.
  checked([&] {
    std::shared_ptr<Suspect> verdict = device_.faults.suspect(turn, Audit::requirements(), {});
    check(audit_->queue(turn, calls, work, accesses, *verdict));
    device_.faults.spread(turn, std::move(verdict), accesses);
  });
}

void Ranks::replay(Turn& turn, const plugin::Collective& collective, CallNote note) {
  device_.backend.refuse_if_lost();
  if (!mpi_) return check(communicator_->run(collective, nullptr));
  std::optional<HostRegions> regions;
  checked([&] { regions.emplace(turn, device_.backend, collective); });
  note.has_fault = device_.faults.has_unheard(turn) ? 1 : 0;
  exchange(collective, note, regions->to(), regions->from());
  if (regions->is_result_staged()) regions->write_back(turn);
}

}  // namespace giz::core

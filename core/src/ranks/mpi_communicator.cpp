#include "core/src/ranks/mpi_communicator.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

class MpiCommunicator final : public plugin::Communicator {
 public:
  MpiCommunicator(MpiLibrary& mpi, Backend& backend, const Job& job, std::int64_t timeout)
      : mpi_(mpi), backend_(backend), rank_(job.rank), size_(job.size), timeout_(timeout) {
    for (MpiHandle* const own : {&data_, &notes_}) {
      complete(mpi.duplicate, mpi.constants.world, own);
      mpi.call(mpi.set_error_handler, *own, mpi.constants.errors_return);
    }
  }

  plugin::Status run(const plugin::Collective& collective) noexcept override {
    return plugin::guarded([&] {
      std::byte *to = mapped(collective.to), *from = mapped(collective.from);
      const bool is_staged = to == nullptr && from == nullptr;
      plugin::Device& device = backend_.device();
      if (is_staged) {
        staged_.resize(static_cast<std::size_t>(collective.from.bytes + collective.to.bytes));
        to = staged_.data(), from = to + collective.to.bytes;
        if (collective.from.bytes > 0) backend_.check(device.read(collective.from, from));
      } else {
        plugin::Fence* fence = nullptr;
        backend_.check(device.signal(fence));
        backend_.check(Owned<plugin::Fence>(fence)->wait());
      }
      exchange(collective, to, from);
      if (is_staged && collective.to.bytes > 0) backend_.check(device.write(collective.to, to));
      return plugin::Status();
    });
  }

  plugin::Status swap_notes(std::int32_t peer, std::byte* notes) noexcept override {
    return plugin::guarded([&] {
      constexpr int bytes = note_bytes;
      const MpiHandle byte = mpi_.constants.byte;
      std::copy_n(notes + rank_ * note_bytes, bytes, own_note_.data());
      if (peer == everybody) {
        complete(mpi_.all_gather, own_note_.data(), bytes, byte, notes, bytes, byte, notes_);
      } else {
        MpiHandle sent = 0;
        mpi_.call(mpi_.send, own_note_.data(), bytes, byte, peer, 0, notes_, &sent);
        complete(mpi_.receive, notes + peer * note_bytes, bytes, byte, peer, 0, notes_);
        mpi_.wait(sent, timeout_);
      }
      return plugin::Status();
    });
  }

  plugin::Status poll() noexcept override { return {}; }
  void abort() noexcept override {}

  void destroy() noexcept override {
    try {
      int has_ended = 0;
      mpi_.call(mpi_.finalized, &has_ended);
      for (MpiHandle* const own : {&data_, &notes_})
        if (has_ended == 0) mpi_.call(mpi_.free, own);
      delete this;
    } catch (const GpuError& error) {
      // A request that never ended may still point to its memory.
      log_debug("a communicator is left to the end of the process: {}", error.what());
    }
  }

 private:
  /// Calls a function whose last parameter receives a request, and waits for that.
  template <class Function, class... Arguments>
  void complete(Function* function, Arguments... arguments) {
    MpiHandle request = 0;
    mpi_.call(function, arguments..., &request);
    mpi_.wait(request, timeout_);
  }

  /// Null unless the host can reach it.
  [[nodiscard]] std::byte* mapped(const plugin::Region& region) const {
    plugin::Mapping* const mapping = backend_.extensions().mapping;
    std::byte* const start = mapping != nullptr && region.bytes > 0 ? mapping->host_address(*region.buffer) : nullptr;
    return start != nullptr ? start + region.offset : nullptr;
  }

  void exchange(const plugin::Collective& collective, std::byte* to, const std::byte* from) {
    using enum plugin::Collective::Kind;
    const int given = static_cast<int>(collective.from.bytes), taken = static_cast<int>(collective.to.bytes);
    const int elements = static_cast<int>(taken / size_of(collective.dtype)), peer = collective.peer;
    const MpiHandle byte = mpi_.constants.byte, type = mpi_.type_of(collective.dtype),
                    operation = mpi_.operation_of(collective.reduction);
    switch (collective.kind) {
      case all_reduce: return complete(mpi_.all_reduce, from, to, elements, type, operation, data_);
      case reduce_scatter: return complete(mpi_.reduce_scatter, from, to, elements, type, operation, data_);
      case all_gather: return complete(mpi_.all_gather, from, given, byte, to, given, byte, data_);
      case all_to_all: return complete(mpi_.all_to_all, from, given / size_, byte, to, given / size_, byte, data_);
      case broadcast: std::copy_n(from, given, to); return complete(mpi_.broadcast, to, taken, byte, peer, data_);
      case send: return complete(mpi_.send, from, given, byte, peer, 0, data_);
      case receive: return complete(mpi_.receive, to, taken, byte, peer, 0, data_);
    }
  }

  MpiLibrary& mpi_;
  Backend& backend_;
  int rank_, size_;
  std::int64_t timeout_;
  /// Notes have their own, so that none can be taken for a collective's data.
  MpiHandle data_ = 0, notes_ = 0;
  std::vector<std::byte> staged_;
  std::array<std::byte, note_bytes> own_note_ = {};
};

}  // namespace

Owned<plugin::Communicator> join_through_mpi(MpiLibrary& mpi, Backend& backend, const Job& job, std::int64_t timeout) {
  return Owned<plugin::Communicator>(new MpiCommunicator(mpi, backend, job, timeout));
}

}  // namespace giz::core

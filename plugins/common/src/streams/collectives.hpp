// Collectives by NCCL or RCCL, on the device's streams.
#pragma once

#include <cstring>

#include "plugins/common/src/nccl/nccl.hpp"
#include "plugins/common/src/streams/graphs.hpp"

namespace giz::streams {

template <class Context>
class Communicator final : public plugin::Communicator {
 public:
  Communicator(Context& context, const StreamOf<Context>& selected, nccl::Library library,
               const plugin::JoinRequest& request)
      : context_(context),
        selected_(selected),
        note_stream_(create_stream(context)),
        capture_stream_(create_stream(context)),
        notes_bytes_(static_cast<std::size_t>(request.ranks * note_bytes)),
        notes_(context, request.ranks * note_bytes),
        membership_(std::move(library), request, context.entry()) {}

  Status run(const plugin::Collective& collective, const plugin::Collective* beside) noexcept override {
    return context_.run([&] { membership_.run(collective, beside, selected_); });
  }

  Status swap_notes(std::int32_t peer, std::byte* notes) noexcept override {
    return context_.run([&] {
      std::memcpy(notes_.data(), notes, notes_bytes_);
      membership_.swap_notes(peer, reinterpret_cast<std::byte*>(notes_.address()), note_stream_.get());
      context_.check(context_.driver().stream_synchronize, note_stream_.get());
      std::memcpy(notes, notes_.data(), notes_bytes_);
    });
  }

  Status poll() noexcept override {
    return as_status([&] { membership_.poll(); });
  }
  void abort() noexcept override { membership_.abort(); }
  void destroy() noexcept override { delete this; }

  /// The collective as a graph. Nothing runs.
  [[nodiscard]] static Owned<Context, GraphOf<Context>> capture(const plugin::Collective& collective) {
    auto& self = *static_cast<Communicator*>(collective.communicator);
    Capturing<Context> capturing(self.context_, self.capture_stream_.get());
    self.membership_.run(collective, self.capture_stream_.get());
    return capturing.finish();
  }

 private:
  Context& context_;
  const StreamOf<Context>& selected_;
  Owned<Context, StreamOf<Context>> note_stream_, capture_stream_;
  std::size_t notes_bytes_;
  PinnedMemory<Context> notes_;
  nccl::Membership membership_;
};

template <class Context>
class Collectives final : public plugin::Collectives {
 public:
  Collectives(Context& context, const StreamOf<Context>& selected, nccl::Source source)
      : context_(context), selected_(selected), source_(std::move(source)) {}

  Status prepare(plugin::JoinRequest& request) noexcept override {
    return context_.run([&] { nccl::Library::load(source_).prepare(request); });
  }

  Status join(const plugin::JoinRequest& request, plugin::Communicator*& communicator) noexcept override {
    return context_.run([&] {
      communicator =
          std::make_unique<Communicator<Context>>(context_, selected_, nccl::Library::load(source_), request).release();
    });
  }

  [[nodiscard]] bool reduces(DType dtype) const noexcept override { return nccl::element_of(dtype).has_value(); }

 private:
  Context& context_;
  const StreamOf<Context>& selected_;
  nccl::Source source_;
};

}  // namespace giz::streams

// What a recording holds: its commands, and the memory that they use.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "core/src/memory/buffers.hpp"
#include "core/src/ranks/audit.hpp"
#include "core/src/recording/commands.hpp"

namespace giz::core {

/// One thread fills and finishes it. After that any thread may play it.
class Tape : public std::enable_shared_from_this<Tape> {
 public:
  explicit Tape(std::shared_ptr<Device> device);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  /// Waits for its last replay, if the plugin has a recording of its own to destroy, or there are several queues.
  ~Tape();

  [[nodiscard]] Arena& arena() { return arena_; }
  void note_made(const Buffer& buffer, Purpose purpose);
  /// Its address is known to the work, so any launch may write it.
  void note_exposed(const Buffer& buffer);
  /// Its first play comes after the point.
  void start_after(Point point) { uses_.note(point, false); }
  /// These copy all that their arguments point to.
  void add(const KernelCall& call, std::span<const Access> accesses, List<Buffer> buffers);
  void add(const plugin::VendorProduct& product, std::span<const Access> accesses, List<Buffer> buffers);
  void add(CapturedWork work, std::span<const Access> accesses, List<Buffer> buffers);
  void add(RecordedCollective collective, std::span<const Access> accesses, List<Buffer> buffers);

  /// Whether the work has kept any buffer that it made.
  [[nodiscard]] bool has_survivors();
  /// Adds the copies without which a replay would differ from running the work again.
  void finish();
  /// In its place, or after a first play that failed: what the commands should have written cannot be used.
  void abandon();

  void play();

 private:
  /// A block that outlasts a replay.
  struct Held {
    Buffer buffer;
    bool is_written = false, is_upload = false;
  };

  Held& hold(const Block& block, detail::MemoryRef memory);
  /// `shared` is anything but memory that the command needs to itself.
  Command& append(Command::Action action, std::span<const Access> accesses, List<Buffer> buffers,
                  const void* shared = nullptr);
  void hold_survivors();
  void add_copy(const Buffer& to, const Buffer& from);
  /// Null where each command must be queued by itself.
  [[nodiscard]] plugin::Recording* graph();
  void replay_graph(Turn& turn, std::shared_ptr<Suspect>& suspect, const ThreadMode& mode);
  void run_command(Turn& turn, const Command& command, std::shared_ptr<Suspect>& suspect, const ThreadMode& mode);
  void add_to_capture(Stream& stream);

  std::shared_ptr<Device> device_;
  Arena arena_;
  std::unordered_map<const Block*, Held> held_;
  EarlyStart early_start_;
  bool has_hidden_writes_ = false, has_products_ = false, prints_ = false;
  /// Its collectives, for each group in the order of their first.
  std::vector<std::pair<Ranks*, std::vector<Audit::Call>>> groups_;
  /// Of all its kernels, in order; null if there are none.
  std::shared_ptr<Requirements> requirements_;

  // These are set by `finish`.
  /// The held blocks, and of those the ones whose old contents a replay does not read.
  std::vector<Access> accesses_;
  std::vector<Block*> results_;
  /// Those whose memory its temporaries use too.
  std::vector<Block*> lodgers_;
  /// A graph has its status word built in, so that is moved to each replay's own.
  Buffer status_;
  SharedKernel word_mover_;

  /// Guarded by the turn once it is played.
  Commands commands_;
  std::int64_t counted_commands_ = 0;
  bool is_watched_ = false;
  std::optional<Owned<plugin::Recording>> graph_;
  /// Of its own memory, which each replay writes.
  Uses uses_;
};

}  // namespace giz::core

// The commands of a recording, each with its own copy of its arguments.
#pragma once

#include <deque>
#include <variant>
#include <vector>

#include "core/src/queue/launcher.hpp"
#include "core/src/ranks/agreement.hpp"

namespace giz::core {

/// It may be moved: its call points into its vectors.
class RecordedKernel {
 public:
  explicit RecordedKernel(const KernelCall& given);

  KernelCall call;

 private:
  SharedKernel kernel_;
  std::vector<plugin::Region> buffers_;
  /// The scalars' slots, or the values of a launch by addresses.
  std::vector<std::uint64_t> words_;
  std::vector<const void*> arguments_;
};

/// What another library queued.
using CapturedWork = std::shared_ptr<plugin::Recording>;

class Ranks;
struct RecordedCollective {
  plugin::Collective collective;
  CallNote note;
  std::shared_ptr<Ranks> ranks;
};

struct Command {
  using Action = std::variant<RecordedKernel, plugin::VendorProduct, CapturedWork, RecordedCollective>;
  struct Touch {
    Range range;
    bool writes;
  };

  Action action;
  /// The stream that it was recorded on, and all that it touches, unless it hides that.
  int stream = 0;
  std::vector<Touch> touches = {};
  bool is_opaque = false;
};
using Commands = std::deque<Command>;

/// The plugin's own form of them, or null where it takes none. Failed requirements are noted in `status`.
[[nodiscard]] Owned<plugin::Recording> make_graph(Backend& backend, const Commands& commands, const StatusWord& status);

}  // namespace giz::core

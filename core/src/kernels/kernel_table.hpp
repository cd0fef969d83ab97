// A device's kernels, and finding those that were used lately.
#pragma once

#include <giz/gpu/handles.hpp>
#include <giz/kernel.hpp>

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "codegen/src/ir/module.hpp"
#include "core/src/device/keys.hpp"
#include "core/src/device/listeners.hpp"
#include "core/src/plugins/loaded_plugin.hpp"
#include "core/src/queue/suspects.hpp"

namespace giz::core {

class Device;

struct BufferParameter {
  DType dtype = DType::u8;
  bool written = false, early = false;
};

/// All that a launch needs to know, worked out once. It is unloaded after its last handle and its last launch.
struct KernelState : std::enable_shared_from_this<KernelState> {
  [[nodiscard]] bool has_program() const { return program.threads > 0; }

  Device* device = nullptr;
  std::string key;
  /// No two kernels have one number, and none has 0.
  std::uint64_t serial = 0;
  /// Roughly what it takes of the host's memory.
  std::int64_t footprint = 0;
  /// Lowered; both are empty for a raw kernel.
  ir::Module module;
  ir::Program program;
  Owned<plugin::Kernel> loaded;

  /// The author's parameters, without the hidden ones that ir::Lowered describes.
  std::vector<BufferParameter> buffers;
  std::size_t scalar_count = 0, output_count = 0;
  /// Null if it has none.
  std::shared_ptr<const Requirements> requirements;
  /// See ir::Lowered.
  std::vector<ir::Id> word_buffers;
  bool reads_grid = false, prints = false;
  bool awaits_grid = false, has_early_inputs = false;
  /// Else it is the core's own, which shows in no statistics or profile, and whose faults are nobody's.
  bool is_counted = true;
};

/// It does not keep the device open, and must not outlive it. Its last copy must go under no lock.
using SharedKernel = std::shared_ptr<const KernelState>;

/// Kernels by any number of names each. It forgets those used longest ago, so any number costs bounded memory.
class KernelTable {
 public:
  /// Null if the name is new.
  [[nodiscard]] SharedKernel find(std::string_view name);
  void add(std::string_view name, SharedKernel kernel);
  void clear();

  Claims claims;
  Listeners<std::string_view, const Program&> observers;

 private:
  struct Entry {
    std::string name;
    SharedKernel kernel;
  };

  std::mutex mutex_;
  /// The latest first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_name_;
  std::int64_t footprint_ = 0;
};

}  // namespace giz::core

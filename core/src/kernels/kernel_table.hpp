// A device's kernels, by key.
#pragma once

#include <giz/gpu/handles.hpp>
#include <giz/kernel.hpp>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "codegen/src/ir/module.hpp"
#include "core/src/device/keys.hpp"
#include "core/src/device/listeners.hpp"
#include "core/src/plugins/loaded_plugin.hpp"

namespace giz::core {

class Device;

struct BufferParameter {
  DType dtype = DType::u8;
  bool written = false, early = false;
};

/// All that a launch needs to know, worked out once. It lasts as long as the device.
struct KernelState {
  [[nodiscard]] bool has_program() const { return program.threads > 0; }
  [[nodiscard]] bool has_requirements() const { return first_requirement > 0; }

  Device* device = nullptr;
  std::string key;
  /// Lowered; both are empty for a raw kernel.
  ir::Module module;
  ir::Program program;
  Owned<plugin::Kernel> loaded;

  /// The author's parameters, without the hidden two of a kernel with requirements.
  std::vector<BufferParameter> buffers;
  std::size_t scalar_count = 0, output_count = 0;
  std::uint32_t first_requirement = 0;
  /// See ir::Lowered.
  std::vector<ir::Id> word_buffers;
  bool awaits_grid = false, has_early_inputs = false;
  /// Shows in the statistics and in a profile.
  bool is_counted = true;
  /// A handle that does not keep the device open.
  Kernel unowned;
};

class KernelTable {
 public:
  /// Null if the key is new.
  [[nodiscard]] const KernelState* find(std::string_view key) const;
  /// Gives its requirements numbers that no other kernel's have.
  const KernelState& add(std::unique_ptr<KernelState> kernel, const std::vector<std::string>& requirements);
  /// The text for a status word that is not 0.
  [[nodiscard]] std::string requirement(std::uint32_t number) const;

  Claims claims;
  Listeners<std::string_view, const Program&> observers;

 private:
  mutable std::mutex mutex_;
  KeyMap<std::unique_ptr<KernelState>> kernels_;
  std::vector<std::string> requirements_;
};

}  // namespace giz::core

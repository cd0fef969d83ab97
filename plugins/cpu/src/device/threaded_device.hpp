// The device that runs machine code on all cores: LLVM's, or a bundle's.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "plugins/cpu/src/device/host_device.hpp"
#include "plugins/cpu/src/jit/object_compiler.hpp"
#include "plugins/cpu/src/load/code_heap.hpp"
#include "plugins/cpu/src/run/work_queue.hpp"

namespace giz::cpu {

class ThreadedDevice final : public HostDevice, private plugin::Compiler {
 public:
  /// Without a library it has no Compiler, and interprets a kernel that it is handed as source.
  ThreadedDevice(const plugin::Host& host, std::optional<LlvmLibrary> library, const Architecture& architecture,
                 int threads);

  /// All that decides the machine code besides the program and the target. Empty without a library.
  [[nodiscard]] std::string compiler_identity() const;

  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override;
  Status write(const plugin::Region& to, const std::byte* from) noexcept override;
  Status read(const plugin::Region& from, std::byte* to) noexcept override;
  Status launch(const plugin::Launch& launch) noexcept override;
  Status signal(plugin::Fence*& fence) noexcept override;
  plugin::Extension* query(const char* extension) noexcept override;

 private:
  Status compile(plugin::Bytes source, plugin::Sink& image) noexcept override;
  void tell_of_interpreting(const ir::Program& program);

  const plugin::Host host_;
  const std::optional<LlvmLibrary> llvm_;
  const InstructionSet instruction_set_;
  const int threads_;
  std::optional<ObjectCompiler> compiler_;
  std::atomic<bool> has_interpreted_ = false;
  CodeHeap code_heap_;
  WorkQueue queue_;
  std::vector<std::uint64_t> arguments_;  // Kept from call to call, so that a launch allocates nothing.
};

}  // namespace giz::cpu

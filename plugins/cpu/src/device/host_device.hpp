// What the threaded and the interpreting device share: buffers in the host's own memory.
#pragma once

#include <giz/plugin.hpp>

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

namespace giz::cpu {

using plugin::Status;

/// Null for an empty region.
[[nodiscard]] std::byte* data_of(const plugin::Region& region);

/// Throws `unavailable`.
[[noreturn]] void refuse_raw_kernel();

class HostKernel : public plugin::Kernel {
 public:
  /// Throws `unavailable` for a raw kernel.
  HostKernel(const plugin::KernelImage& image, int threads);
  virtual ~HostKernel() = default;

  void destroy() noexcept override { delete this; }
  [[nodiscard]] ir::Table<std::uint32_t> parameter_sizes() const noexcept override;
  Status slots(std::int32_t threads, std::int64_t& count) noexcept override;
  [[nodiscard]] const ir::Program& program() const { return *program_; }
  [[nodiscard]] virtual bool is_compiled() const { return false; }
  /// One slot for each buffer's address, and then one for each scalar.
  void append_arguments(const plugin::Launch& launch, std::vector<std::uint64_t>& slots) const;

 private:
  const ir::Program* program_;
  std::vector<std::uint32_t> parameter_sizes_;
  int threads_;
};

class HostDevice : public plugin::Device, private plugin::Mapping, private plugin::Interop {
 public:
  virtual ~HostDevice() = default;

  void destroy() noexcept override { delete this; }
  Status memory(std::int64_t& free, std::int64_t& total) noexcept override;
  Status allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept override;
  plugin::Extension* query(const char* extension) noexcept override;

 private:
  std::byte* host_address(plugin::Buffer& buffer) noexcept override;
  Status enter() noexcept override { return {}; }
  [[nodiscard]] std::uint64_t stream() const noexcept override { return 0; }
  Status wrap(std::uint64_t address, std::int64_t bytes, plugin::Buffer*& buffer) noexcept override;

  std::atomic<std::int64_t> allocated_ = 0;
};

}  // namespace giz::cpu

// A device whose memory is the host's and whose kernels run on the core's interpreter. Each call does its work before
// it returns, which is the simplest way to keep a queue in order.
#pragma once

#include <giz/plugin.hpp>

#include <atomic>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

namespace example {

namespace ir = giz::ir;
namespace plugin = giz::plugin;
using plugin::fail;
using plugin::FailureKind;
using plugin::Status;

/// Makes an object for the core, which later calls its destroy().
template <class Made, class Interface, class... Arguments>
Status create(Interface*& result, Arguments&&... arguments) {
  return plugin::guarded([&]() -> Status {
    result = new Made(std::forward<Arguments>(arguments)...);
    return {};
  });
}

class Buffer final : public plugin::Buffer {
 public:
  /// Counts itself in `used` while it lives. Throws std::bad_alloc, which `guarded` reports as a lack of memory.
  Buffer(std::int64_t bytes, std::atomic<std::int64_t>& used)
      : data_(static_cast<std::byte*>(::operator new(static_cast<std::size_t>(bytes), alignment))),
        bytes_(bytes),
        used_(used) {
    used_ += bytes_;
  }

  void destroy() noexcept override {
    used_ -= bytes_;
    ::operator delete(data_, alignment);
    delete this;
  }

  /// The target does not claim addresses, so the core names memory by allocation and offset.
  [[nodiscard]] std::uint64_t address() const noexcept override { return 0; }

  [[nodiscard]] static std::byte* start_of(const plugin::Region& region) {
    return region.buffer == nullptr ? nullptr : static_cast<Buffer*>(region.buffer)->data_ + region.offset;
  }

 private:
  static constexpr std::align_val_t alignment{256};

  std::byte* data_;
  std::int64_t bytes_;
  std::atomic<std::int64_t>& used_;
};

class Kernel final : public plugin::Kernel {
 public:
  /// The core keeps the program for as long as the kernel.
  explicit Kernel(const ir::Program& program) : program_(program), sizes_(program.buffer_count(), 8) {
    for (const ir::ScalarParameter& scalar : program.scalars)
      sizes_.push_back(static_cast<std::uint32_t>(size_of(scalar.dtype)));
  }

  void destroy() noexcept override { delete this; }

  [[nodiscard]] ir::Table<std::uint32_t> parameter_sizes() const noexcept override {
    return {sizes_.data(), static_cast<std::uint32_t>(sizes_.size())};
  }

  Status slots(std::int32_t, std::int64_t& count) noexcept override {
    count = 1;
    return {};
  }

  [[nodiscard]] const ir::Program& program() const { return program_; }

 private:
  const ir::Program& program_;
  std::vector<std::uint32_t> sizes_;
};

/// All work before it is already done.
class Fence final : public plugin::Fence {
 public:
  void destroy() noexcept override { delete this; }
  Status wait() noexcept override { return {}; }
  Status poll(bool& reached) noexcept override {
    reached = true;
    return {};
  }
};

class Device : public plugin::Device {
 public:
  explicit Device(const plugin::Host& host) : host_(host) {}
  virtual ~Device() = default;

  void destroy() noexcept override { delete this; }

  Status memory(std::int64_t& free, std::int64_t& total) noexcept override {
    total = capacity;
    free = capacity - used_;
    return {};
  }

  Status allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept override {
    if (bytes > capacity - used_) return fail(FailureKind::memory, "the example device has 2 GiB");
    return create<Buffer>(buffer, bytes, used_);
  }

  /// A real plugin hands `image.image` to its driver here.
  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override {
    if (image.program == nullptr) return fail(FailureKind::compile, "the example device has no language of its own");
    constexpr ir::OpSet known = ir::OpSet{}.with(ir::Tier::plain);
    for (const ir::Instruction& instruction : image.program->instructions)
      if (!known.has(instruction.op)) return fail(FailureKind::compile, "an operation is outside the plain tier");
    return create<Kernel>(kernel, *image.program);
  }

  Status write(const plugin::Region& to, const std::byte* from) noexcept override {
    std::memcpy(Buffer::start_of(to), from, static_cast<std::size_t>(to.bytes));
    return {};
  }

  Status read(const plugin::Region& from, std::byte* to) noexcept override {
    std::memcpy(to, Buffer::start_of(from), static_cast<std::size_t>(from.bytes));
    return {};
  }

  Status launch(const plugin::Launch& launch) noexcept override {
    return plugin::guarded([&] {
      std::vector<plugin::HostRegion> buffers;
      for (const plugin::Region& region : launch.buffers) buffers.push_back({Buffer::start_of(region), region.bytes});
      return host_.interpret({.blocks = launch.grid.blocks(),
                              .program = &static_cast<Kernel*>(launch.kernel)->program(),
                              .buffers = {buffers.data(), launch.buffers.size()},
                              .scalars = launch.scalars});
    });
  }

  Status signal(plugin::Fence*& fence) noexcept override { return create<Fence>(fence); }

  /// The core does without every extension.
  plugin::Extension* query(const char*) noexcept override { return nullptr; }

 private:
  static constexpr std::int64_t capacity = std::int64_t{2} << 30;

  const plugin::Host& host_;
  std::atomic<std::int64_t> used_ = 0;
};

}  // namespace example

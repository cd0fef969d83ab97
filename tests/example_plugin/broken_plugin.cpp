// The example plugin with one planted fault, which its setting `fault` names. The conformance cases must find each.
#include <algorithm>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <stdexcept>

#include "examples/plugin/plugin.hpp"

namespace example {
namespace {

using ir::Op;

/// Changes each instruction of a program before it runs.
using Rewrite = void (*)(ir::Instruction&);

template <Op From, Op To>
void replace(ir::Instruction& instruction) {
  if (instruction.op == From) instruction.op = To;
}

void ignore_store_masks(ir::Instruction& instruction) {
  if (instruction.op != Op::store_if) return;
  instruction.op = Op::store;
  --instruction.operand_count;
}

class WrongOperation final : public Device {
 public:
  WrongOperation(const plugin::Host& host, Rewrite rewrite) : Device(host), rewrite_(rewrite) {}

  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override {
    const std::scoped_lock lock(mutex_);
    const ir::Table<ir::Instruction> original = image.program->instructions;
    Copy& copy = copies_.emplace_back(Copy{*image.program, {original.begin(), original.end()}});
    std::ranges::for_each(copy.instructions, rewrite_);
    copy.program.instructions.rows = copy.instructions.data();
    return Device::load({.program = &copy.program}, kernel);
  }

 private:
  struct Copy {
    ir::Program program;
    std::vector<ir::Instruction> instructions;
  };

  Rewrite rewrite_;
  std::mutex mutex_;
  std::deque<Copy> copies_;
};

/// A launch that owns its arguments.
struct OwnLaunch {
  explicit OwnLaunch(const plugin::Launch& launch)
      : kernel(launch.kernel),
        blocks(launch.grid.blocks()),
        buffers(launch.buffers.begin(), launch.buffers.end()),
        scalars(launch.scalars.begin(), launch.scalars.end()) {}

  Status run_on(Device& device) const {
    return device.Device::launch({.grid = {blocks},
                                  .kernel = kernel,
                                  .buffers = {buffers.data(), static_cast<std::uint32_t>(buffers.size())},
                                  .scalars = {scalars.data(), static_cast<std::uint32_t>(scalars.size())}});
  }

  plugin::Kernel* kernel;
  std::int64_t blocks;
  std::vector<plugin::Region> buffers;
  std::vector<std::uint64_t> scalars;
};

void ignore_view_offsets(OwnLaunch& launch) {
  for (plugin::Region& region : launch.buffers) region.offset -= region.offset % 256;
}

void narrow_scalars(OwnLaunch& launch) {
  for (std::uint64_t& slot : launch.scalars) slot &= 0xFFFFFFFF;
}

void shorten_grid(OwnLaunch& launch) { launch.blocks = std::min<std::int64_t>(launch.blocks, 65535); }

class WrongLaunch final : public Device {
 public:
  WrongLaunch(const plugin::Host& host, void (*change)(OwnLaunch&)) : Device(host), change_(change) {}

  Status launch(const plugin::Launch& launch) noexcept override {
    OwnLaunch changed(launch);
    change_(changed);
    return changed.run_on(*this);
  }

 private:
  void (*change_)(OwnLaunch&);
};

/// Kernels wait in a queue, and writes overtake them.
class EagerWrites final : public Device {
 public:
  using Device::Device;

  Status launch(const plugin::Launch& launch) noexcept override {
    waiting_.emplace_back(launch);
    return {};
  }
  Status read(const plugin::Region& from, std::byte* to) noexcept override {
    const Status ran = run_waiting();
    return ran.ok() ? Device::read(from, to) : ran;
  }
  Status signal(plugin::Fence*& fence) noexcept override {
    const Status ran = run_waiting();
    return ran.ok() ? Device::signal(fence) : ran;
  }

 private:
  Status run_waiting() {
    for (const OwnLaunch& launch : std::exchange(waiting_, {}))
      if (const Status ran = launch.run_on(*this); !ran.ok()) return ran;
    return {};
  }

  std::vector<OwnLaunch> waiting_;
};

/// Pads each write with zeros to the end of its last word.
class WholeWordWrites final : public Device {
 public:
  using Device::Device;

  Status write(const plugin::Region& to, const std::byte* from) noexcept override {
    std::memset(Buffer::start_of(to) + to.bytes, 0, static_cast<std::size_t>(-(to.offset + to.bytes) & 3));
    return Device::write(to, from);
  }
};

class BrokenPlugin final : public Plugin {
 public:
  explicit BrokenPlugin(const plugin::Host& host) : Plugin(host) {
    const char* const fault = std::getenv("GIZLANG_BROKEN_FAULT");
    if (fault != nullptr && fault == std::string_view("start")) throw std::runtime_error("a planted fault");
  }

  Status open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
              plugin::Device*& device) noexcept override {
    if (const Status opened = Plugin::open(request, info, target, device); !opened.ok()) return opened;
    const char* const setting = request.settings->get("fault");
    const std::string_view fault = setting != nullptr ? setting : "";
    // No fault, but the least that a target may have: the core must lower every other type to words.
    if (fault == "only_words") {
      target.dtypes = {giz::DType::boolean, giz::DType::i32, giz::DType::u32, giz::DType::f32};
      target.splits_allocations = false;
      return {};
    }
    if (fault.starts_with("target.")) {
      if (fault == "target.arch") std::ranges::fill(target.arch, 'x');
      if (fault == "target.dtypes") target.dtypes = target.dtypes.without({giz::DType::u16});
      if (fault == "target.exact_f32") target.has_fused_fma = false;
      if (fault == "target.subgroup_size") target.subgroup_size = 0;
      if (fault == "target.matrix_unit_count") target.matrix_unit_count = 65;
      if (fault == "target.matrix_units") target.matrix_unit_count = 1;
      return {};
    }
    device->destroy();
    if (fault == "rounding") return create<WrongOperation>(device, host(), replace<Op::round, Op::trunc>);
    if (fault == "comparison") return create<WrongOperation>(device, host(), replace<Op::less_equal, Op::less>);
    if (fault == "atomic") return create<WrongOperation>(device, host(), replace<Op::atomic_max, Op::atomic_exchange>);
    if (fault == "store_mask") return create<WrongOperation>(device, host(), ignore_store_masks);
    if (fault == "view_offset") return create<WrongLaunch>(device, host(), ignore_view_offsets);
    if (fault == "narrow_scalars") return create<WrongLaunch>(device, host(), narrow_scalars);
    if (fault == "short_grid") return create<WrongLaunch>(device, host(), shorten_grid);
    if (fault == "copy_order") return create<EagerWrites>(device, host());
    if (fault == "whole_words") return create<WholeWordWrites>(device, host());
    return fail(FailureKind::unavailable, "GIZLANG_BROKEN_FAULT names no fault");
  }
};

}  // namespace
}  // namespace example

GIZ_EXPORT_PLUGIN(example::BrokenPlugin)

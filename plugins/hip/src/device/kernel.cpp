#include "plugins/hip/src/device/kernel.hpp"

#include <algorithm>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/integers.hpp"
#include "plugins/hip/src/kernel_abi.hpp"

namespace giz::hip {

HipKernel::HipKernel(DeviceContext& context, const plugin::KernelImage& image)
    : context_(context), arguments_(*image.program), is_raw_(false), max_threads_(image.program->threads) {
  load(image.image, ir::entry_name(*image.program).c_str());
}

HipKernel::HipKernel(DeviceContext& context, const plugin::KernelImage& image, RawEntry entry)
    : context_(context), arguments_(std::move(entry.parameters)), is_raw_(true), max_threads_(entry.max_threads) {
  const std::int64_t room = context.chip().shared_bytes - entry.static_shared_bytes;
  if (image.shared_bytes > room)
    throw_failed(FailureKind::unavailable,
                 "the kernel asks for {} bytes of dynamic workgroup memory, but {} leaves it {}.", image.shared_bytes,
                 context.chip().name, room);
  dynamic_shared_bytes_ = static_cast<unsigned>(image.shared_bytes);
  load(image.image, image.entry);
}

void HipKernel::load(plugin::Bytes object, const char* entry) {
  // The runtime does not promise to copy the object, so it stays for as long as the module.
  object_ = object.view();
  const Driver& driver = context_.driver();
  module_ = make_owned(context_, driver.module_load, driver.module_unload, object_.data());
  const abi::Result result = driver.module_get_function(&function_, module_.get(), entry);
  if (result == abi::Result::success) return;
  const Failed failed = context_.failure(driver.module_get_function.symbol, result);
  if (result == abi::Result::not_found) throw_failed(FailureKind::compile, "the code object has no kernel {}.", entry);
  throw Failed(failed);
}

Status HipKernel::slots(std::int32_t threads, std::int64_t& count) noexcept {
  return context_.run([&] {
    int resident = 0;
    if (threads <= max_threads_)
      context_.check(context_.driver().occupancy_blocks, &resident, function_, threads,
                     std::size_t{dynamic_shared_bytes_});
    count = std::int64_t{resident} * context_.chip().compute_units;
  });
}

abi::Dimensions HipKernel::grid_of(const plugin::Launch& launch) const {
  const plugin::Grid& grid = launch.grid;
  if (!is_raw_) {
    return {static_cast<std::uint32_t>(std::min(grid.blocks(), blocks_in_row)),
            static_cast<std::uint32_t>(ceil_div(grid.blocks(), blocks_in_row))};
  }
  if (grid.x * launch.threads > UINT32_MAX) [[unlikely]]
    throw_failed(FailureKind::usage,
                 "launch: {} blocks of {} threads are more than the 2^32 - 1 of a raw kernel on hip.", grid.x,
                 launch.threads);
  return {static_cast<std::uint32_t>(grid.x), static_cast<std::uint32_t>(grid.y), static_cast<std::uint32_t>(grid.z)};
}

abi::KernelNodeParameters HipKernel::prepare(const plugin::Launch& launch) {
  // The runtime would answer with the code that means a lost device.
  if (launch.threads > max_threads_) [[unlikely]]
    throw_failed(FailureKind::usage, "launch: `threads` is {}, but this kernel takes 1 to {}.", launch.threads,
                 max_threads_);
  return {.block = {static_cast<std::uint32_t>(launch.threads)},
          .extra = arguments_.fill(launch),
          .function = function_,
          .grid = grid_of(launch),
          .shared_bytes = dynamic_shared_bytes_};
}

void HipKernel::launch(const plugin::Launch& launch, abi::Stream stream) {
  const abi::KernelNodeParameters run = prepare(launch);
  context_.check(context_.driver().launch, run.function, run.grid.x, run.grid.y, run.grid.z, run.block.x, 1U, 1U,
                 run.shared_bytes, stream, nullptr, run.extra);
}

}  // namespace giz::hip

#include "plugins/cuda/src/device/kernel.hpp"

#include <algorithm>
#include <memory>

#include "codegen/src/ir/inspect.hpp"
#include "plugins/cuda/src/device/raw_entry.hpp"

namespace giz::cuda {
namespace {

constexpr int largest_portable_cluster = 8;
constexpr std::int64_t most_blocks = INT32_MAX;

}  // namespace

CudaKernel* CudaKernel::load(DeviceContext& context, const plugin::KernelImage& image) {
  CudaModule module(context, image.image);
  std::unique_ptr<CudaKernel> kernel;
  if (const ir::Program* program = image.program) {
    kernel.reset(new CudaKernel(context, std::move(module), ir::entry_name(*program).c_str(), ArgumentBlock(*program),
                                program->uses(ir::Op::await_grid)));
    if (kernel->max_threads_ < program->threads)
      throw_failed(FailureKind::compile, "{} has {} threads, but its registers leave room for {}.", program->name,
                   program->threads, kernel->max_threads_);
    kernel->reserve_shared(program->shared_bytes);
    kernel->set_cluster(program->cluster);
  } else {
    RawEntry entry = read_raw_entry(image.image.view(), image.entry);
    kernel.reset(new CudaKernel(context, std::move(module), image.entry,
                                ArgumentBlock(std::move(entry.parameter_sizes)), entry.awaits_grid));
    kernel->is_raw_ = true;
    kernel->reserve_shared(image.shared_bytes);
    if (context.chip().has_clusters)
      kernel->set_cluster(kernel->attribute(cu::FunctionAttribute::required_cluster_width));
  }
  return kernel.release();
}

CudaKernel::CudaKernel(DeviceContext& context, CudaModule module, const char* entry, ArgumentBlock arguments,
                       bool awaits_grid)
    : context_(context),
      module_(std::move(module)),
      arguments_(std::move(arguments)),
      awaits_grid_(awaits_grid && context.chip().is_hopper_or_later() && context.driver().launch_with_attributes) {
  const auto& get_function = context.driver().module_get_function;
  const cu::Result result = get_function(&function_, module_.get(), entry);
  if (result == cu::Result::not_found) throw_failed(FailureKind::compile, "the PTX defines no kernel {}.", entry);
  if (result != cu::Result::success) throw context.failure(get_function.symbol, result);
  max_threads_ = attribute(cu::FunctionAttribute::max_threads_per_block);
}

int CudaKernel::attribute(cu::FunctionAttribute which) const {
  int value = 0;
  context_.check(context_.driver().function_get_attribute, &value, which, function_);
  return value;
}

void CudaKernel::reserve_shared(std::int64_t bytes) {
  if (bytes == 0) return;
  const Chip& chip = context_.chip();
  const std::int64_t room = chip.shared_bytes - attribute(cu::FunctionAttribute::static_shared_bytes);
  if (bytes < 0 || bytes > room)
    throw_failed(FailureKind::unavailable,
                 "the kernel asks for {} bytes of dynamic workgroup memory, but {} leaves it {}.", bytes, chip.name,
                 room);
  shared_bytes_ = static_cast<unsigned>(bytes);
  context_.check(context_.driver().function_set_attribute, function_, cu::FunctionAttribute::max_dynamic_shared_bytes,
                 static_cast<int>(bytes));
}

void CudaKernel::set_cluster(int size) {
  if (size <= 1) return;
  if (!context_.chip().has_clusters)
    throw_failed(FailureKind::unavailable, "the kernel runs in clusters, which {} does not have.",
                 context_.chip().name);
  cluster_ = static_cast<unsigned>(size);
  if (size > largest_portable_cluster)
    context_.check(context_.driver().function_set_attribute, function_,
                   cu::FunctionAttribute::non_portable_cluster_size_allowed, 1);
}

cu::LaunchConfig CudaKernel::configure(const plugin::Grid& grid, std::int32_t threads) const {
  const auto [blocks, y, z] = is_raw_ ? grid : plugin::Grid{grid.blocks()};
  if (threads < 1 || threads > max_threads_) [[unlikely]]
    throw_failed(FailureKind::usage, "launch: `threads` is {}, but this kernel takes 1 to {}.", threads, max_threads_);
  if (blocks < 1 || blocks > most_blocks) [[unlikely]]
    throw_failed(FailureKind::usage, "launch: `blocks` is {}, but must be from 1 to {}.", blocks, most_blocks);
  if (cluster_ > 1 && blocks % cluster_ != 0) [[unlikely]]
    throw_failed(FailureKind::usage, "launch: `blocks` is {}, but must be a multiple of the kernel's cluster of {}.",
                 blocks, cluster_);
  return {.grid = {static_cast<unsigned>(blocks), static_cast<unsigned>(y), static_cast<unsigned>(z)},
          .block = {static_cast<unsigned>(threads)},
          .shared_bytes = shared_bytes_};
}

cu::LaunchAttribute CudaKernel::cluster_attribute() const {
  return {cu::LaunchAttributeId::cluster_dimension, {.words = {cluster_, 1, 1}}};
}

Status CudaKernel::slots(std::int32_t threads, std::int64_t& count) noexcept {
  return context_.run([&] {
    const Driver& driver = context_.driver();
    cu::LaunchConfig config = configure({cluster_}, std::min(threads, max_threads_));
    int resident = 0;
    if (threads > max_threads_) {
      count = 0;
    } else if (cluster_ == 1) {
      context_.check(driver.occupancy_blocks, &resident, function_, threads, std::size_t{shared_bytes_});
      count = std::int64_t{resident} * context_.chip().multiprocessors;
    } else {
      // A cluster lies within one group of multiprocessors, so some of them may be left over.
      cu::LaunchAttribute cluster = cluster_attribute();
      config.attributes = &cluster;
      config.attribute_count = 1;
      context_.check(driver.occupancy_clusters, &resident, function_, &config);
      count = std::int64_t{resident} * cluster_;
    }
  });
}

void CudaKernel::launch(const plugin::Launch& launch, cu::Stream stream) {
  const Driver& driver = context_.driver();
  cu::LaunchConfig config = configure(launch.grid, launch.threads);
  void** const arguments = arguments_.fill(context_, launch);
  if (cluster_ == 1 && !starts_early(launch)) {
    context_.check(driver.launch, function_, config.grid.x, config.grid.y, config.grid.z, config.block.x, 1U, 1U,
                   shared_bytes_, stream, arguments, nullptr);
    return;
  }

  cu::LaunchAttribute attributes[2];
  if (cluster_ > 1) attributes[config.attribute_count++] = cluster_attribute();
  if (starts_early(launch))
    attributes[config.attribute_count++] = {cu::LaunchAttributeId::programmatic_serialization, {.words = {1}}};
  config.attributes = attributes;
  config.stream = stream;
  context_.check(driver.launch_with_attributes, &config, function_, arguments, nullptr);
}

cu::GraphNode CudaKernel::add_to(cu::Graph graph, List<cu::GraphNode> after, const plugin::Launch& launch) {
  const Driver& driver = context_.driver();
  const cu::LaunchConfig config = configure(launch.grid, launch.threads);
  const cu::KernelNodeParameters parameters = {.function = function_,
                                               .grid = config.grid,
                                               .block = config.block,
                                               .shared_bytes = shared_bytes_,
                                               .arguments = arguments_.fill(context_, launch)};
  cu::GraphNode node = nullptr;
  context_.check(driver.graph_add_kernel, &node, graph, after.data(), after.size(), &parameters);
  if (cluster_ > 1) {
    const cu::LaunchAttribute cluster = cluster_attribute();
    context_.check(driver.graph_set_kernel_attribute, node, cluster.id, &cluster.value);
  }
  return node;
}

}  // namespace giz::cuda

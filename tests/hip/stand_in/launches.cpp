// The stand-in's modules, launches and graphs.
#include <algorithm>
#include <span>

#include "codegen/src/support/integers.hpp"
#include "tests/hip/stand_in/kernel.hpp"

namespace giz::hip::stand_in {
namespace {

constexpr std::size_t lds_bytes = 64 << 10;

std::shared_ptr<Kernel> kernel_of(abi::Function function) {
  const auto found = runtime().functions.find(function);
  require(found != runtime().functions.end() && !found->second.second.expired(), "the function is not loaded",
          Result::invalid_handle);
  require(found->second.first == current_card(), "the function is another card's", Result::invalid_device);
  return found->second.second.lock();
}

/// The marks are written as numbers, from AMD's header, so that they do not follow a mistake in the plugin's.
std::vector<std::byte> copy_arguments(const Kernel& kernel, void* const* extra) {
  const auto is_mark = [&](int at, std::uintptr_t mark) { return reinterpret_cast<std::uintptr_t>(extra[at]) == mark; };
  require(extra != nullptr && is_mark(0, 1) && is_mark(2, 2) && is_mark(4, 3), "`extra` is not in the one order");
  const std::size_t size = *static_cast<const std::size_t*>(extra[3]);
  require(size == (kernel.parameters.empty() ? 0 : kernel.parameters.back().offset + kernel.parameters.back().bytes),
          "the arguments do not end where the kernel's parameters do");
  const auto* const first = static_cast<const std::byte*>(extra[1]);
  return {first, first + size};
}

void check_addresses(const Kernel& kernel, const std::vector<std::byte>& arguments, int card_index) {
  for (const Kernel::Parameter& parameter : kernel.parameters) {
    const void* address = nullptr;
    if (parameter.is_address) std::memcpy(static_cast<void*>(&address), &arguments[parameter.offset], sizeof address);
    require(address == nullptr || card_reaches(card_index, address, 0), "an argument points outside the card's memory",
            Result::illegal_address);
  }
}

Task prepare(const abi::KernelNodeParameters& launch) {
  const std::shared_ptr<Kernel> kernel = kernel_of(launch.function);
  const auto [grid, block] = std::pair(launch.grid, launch.block);
  require(grid.x > 0 && grid.y > 0 && grid.y <= 65536 && block.x > 0, "the grid is empty or too high");
  require(grid.z == 1 && block.y == 1 && block.z == 1, "the stand-in has no such axis");
  require(std::uint64_t{grid.x} * block.x <= UINT32_MAX, "an axis has over 2^32 threads",
          Result::invalid_configuration);
  require(block.x <= kernel->max_threads, "the kernel takes fewer threads", Result::launch_failed);
  require(kernel->shared_bytes + launch.shared_bytes <= lds_bytes, "the kernel has too much workgroup memory");
  require(launch.arguments == nullptr, "`kernelParams` must be null beside `extra`");
  std::vector<std::byte> arguments = copy_arguments(*kernel, launch.extra);
  if (kernel->code.run == nullptr) kernel->code = compile_for_host(*kernel);

  return [loaded = std::weak_ptr(kernel), arguments = std::move(arguments), launch, card_index = current_card()] {
    require(!loaded.expired(), "a queued kernel's module was unloaded", Result::illegal_address);
    check_addresses(*loaded.lock(), arguments, card_index);
    run_grid(*loaded.lock(), launch.grid, launch.block.x, arguments.data());
  };
}

/// A node's handle is its position, counted from 1.
abi::GraphNode add_node(abi::Graph graph, const abi::GraphNode* after, std::size_t count, Task task) {
  Graph& nodes = runtime().graphs.at(graph);
  Node node = {std::move(task)};
  for (const abi::GraphNode earlier : std::span(after, count)) {
    node.after.push_back(reinterpret_cast<std::uintptr_t>(earlier) - 1);
    require(node.after.back() < nodes.size(), "a dependency is not in the graph");
  }
  nodes.push_back(std::move(node));
  return reinterpret_cast<abi::GraphNode>(nodes.size());
}

/// Of the nodes that may run, the newest goes first, so that a missing edge shows.
void run_graph(const Graph& nodes) {
  std::vector<bool> is_done(nodes.size());
  const auto has_run = [&](std::size_t at) -> bool { return is_done[at]; };
  for (std::size_t left = nodes.size(); left > 0; --left) {
    std::size_t next = nodes.size() - 1;
    while (has_run(next) || !std::ranges::all_of(nodes[next].after, has_run)) --next;
    nodes[next].task();
    is_done[next] = true;
  }
}

}  // namespace

Result hipModuleLoadData(abi::Module* module, const void* image) {
  return serve(__func__, [&] { *module = runtime().modules.add(read_code_object(image)); });
}

Result hipModuleUnload(abi::Module module) {
  return serve(__func__, [&] { runtime().modules.remove(module); });
}

Result hipModuleGetFunction(abi::Function* function, abi::Module module, const char* name) {
  return serve(__func__, [&] {
    const std::vector<std::shared_ptr<Kernel>>& kernels = runtime().modules.at(module);
    const auto found = std::ranges::find(kernels, name, &Kernel::name);
    if (found == kernels.end()) throw Refusal{Result::not_found};
    *function = reinterpret_cast<abi::Function>(++runtime().last_handle);
    runtime().functions[*function] = {current_card(), *found};
  });
}

Result hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, abi::Function function, int threads,
                                                          std::size_t dynamic_bytes) {
  return serve(__func__, [&] {
    require(threads > 0, "a workgroup has no threads");
    const std::size_t bytes = std::max<std::size_t>(kernel_of(function)->shared_bytes + dynamic_bytes, 1);
    *blocks = std::min(32 / ceil_div(threads, card().wave_size), static_cast<int>(lds_bytes / bytes));
  });
}

Result hipModuleLaunchKernel(abi::Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                             abi::Stream stream, void** arguments, void** extra) {
  return serve(__func__, [&] {
    enqueue(stream,
            prepare({{block_x, block_y, block_z}, extra, function, {grid_x, grid_y, grid_z}, arguments, shared_bytes}));
  });
}

Result hipGraphCreate(abi::Graph* graph, unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0 && major_version() >= 6, "HIP 5 takes no module's kernel as a node");
    *graph = runtime().graphs.add({});
  });
}

Result hipGraphDestroy(abi::Graph graph) {
  return serve(__func__, [&] { runtime().graphs.remove(graph); });
}

Result hipGraphAddKernelNode(abi::GraphNode* node, abi::Graph graph, const abi::GraphNode* after, std::size_t count,
                             const abi::KernelNodeParameters* parameters) {
  return serve(__func__, [&] { *node = add_node(graph, after, count, prepare(*parameters)); });
}

Result hipGraphAddChildGraphNode(abi::GraphNode* node, abi::Graph graph, const abi::GraphNode* after, std::size_t count,
                                 abi::Graph child) {
  return serve(__func__, [&] {
    *node = add_node(graph, after, count, [nodes = runtime().graphs.at(child)] { run_graph(nodes); });
  });
}

Result hipGraphInstantiateWithFlags(abi::GraphExec* exec, abi::Graph graph, unsigned long long flags) {
  return serve(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    *exec = runtime().graph_execs.add(std::make_shared<Graph>(runtime().graphs.at(graph)));
  });
}

Result hipGraphExecDestroy(abi::GraphExec exec) {
  return serve(__func__, [&] { runtime().graph_execs.remove(exec); });
}

Result hipGraphLaunch(abi::GraphExec exec, abi::Stream stream) {
  return serve(__func__, [&] {
    enqueue(stream, [nodes = std::weak_ptr(runtime().graph_execs.at(exec))] {
      require(!nodes.expired(), "a queued graph was destroyed", Result::illegal_address);
      run_graph(*nodes.lock());
    });
  });
}

}  // namespace giz::hip::stand_in

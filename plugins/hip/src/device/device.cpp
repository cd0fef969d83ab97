#include "plugins/hip/src/device/device.hpp"

#include "codegen/src/support/path_named.hpp"
#include "plugins/common/src/streams/device.hpp"
#include "plugins/hip/src/device/kernel.hpp"
#include "plugins/hip/src/driver/rocm.hpp"

namespace giz::hip {
namespace {

using GraphRecording = streams::Recording<DeviceContext>;

/// It is looked for beside the runtime first, so that both come from one release.
nccl::Source rccl_source(const std::string& chosen, const std::filesystem::path& runtime) {
  constexpr char file[] = "librccl.so.1";
  nccl::Source source = {"RCCL", "hip.collectives_library", {chosen}};
  if (!chosen.empty()) return source;
  source.files = {(runtime.parent_path() / file).string(), file};
  for (const std::filesystem::path& folder : rocm_folders()) source.files.push_back((folder / file).string());
  return source;
}

class HipDevice final : public streams::Device<DeviceContext>, public plugin::Graphs {
 public:
  HipDevice(const plugin::Host& host, Driver driver, Chip chip, std::unique_ptr<HipCompiler> compiler, Replay replay,
            nccl::Source rccl)
      : Device(host, std::move(rccl), std::move(driver), std::move(chip)),
        compiler_(std::move(compiler)),
        replay_(replay) {}

  Status memory(std::int64_t& free, std::int64_t& total) noexcept override {
    const Status status = Device::memory(free, total);
    if (status.ok()) context().chip().correct_memory(free, total);
    return status;
  }

  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override {
    return context().run([&] {
      if (!is_code_object(image.image.view())) throw_failed(FailureKind::compile, "the image is no code object.");
      if (image.program != nullptr) {
        kernel = std::make_unique<HipKernel>(context(), image).release();
      } else {
        RawEntry entry = read_raw_entry(compiler_->comgr(), image.image.view(), image.entry);
        kernel = std::make_unique<HipKernel>(context(), image, std::move(entry)).release();
      }
    });
  }

  Status launch(const plugin::Launch& launch) noexcept override {
    return context().run([&] { kernel_of(launch).launch(launch, selected_stream()); });
  }

  plugin::Extension* query(const char* extension) noexcept override {
    const std::string_view wanted = extension;
    if (wanted == plugin::Compiler::name) return compiler_.get();
    if (wanted == Graphs::name && replay_ == Replay::graph) return static_cast<Graphs*>(this);
    return Device::query(extension);
  }

  // The graph is built node by node, so that the stream stays free for other threads.
  Status record(ir::Table<plugin::Command> commands, plugin::Recording*& recording) noexcept override {
    return context().run([&] {
      const Driver& driver = context().driver();
      if (commands.empty()) throw_failed(FailureKind::unavailable, "an empty recording needs no graph.");
      Owned<abi::Graph> graph = make_owned(context(), driver.graph_create, driver.graph_destroy, 0U);
      streams::CommandNodes<abi::GraphNode> nodes;
      for (const plugin::Command& command : commands) nodes.add(add_node(graph.get(), command, nodes.before(command)));
      auto made = std::make_unique<GraphRecording>(context(), selected_stream(), std::move(graph));
      made->executable();
      recording = made.release();
    });
  }

  Status add_to_capture(plugin::CopyQueue&, plugin::Recording&, plugin::Fence*&) noexcept override {
    return plugin::fail(FailureKind::unavailable,
                        "replay: hip cannot add a recording to a graph that is being captured.");
  }

 private:
  abi::Stream checked_stream(std::uint64_t handle) override { return reinterpret_cast<abi::Stream>(handle); }

  [[nodiscard]] abi::GraphNode add_node(abi::Graph graph, const plugin::Command& command,
                                        const std::vector<abi::GraphNode>& before) {
    const Driver& driver = context().driver();
    abi::GraphNode node = nullptr;
    const auto add = [&](const auto& call, auto contents) {
      context().check(call, &node, graph, before.empty() ? nullptr : before.data(), before.size(), contents);
    };
    if (const plugin::Launch* const launch = command.launch()) {
      const abi::KernelNodeParameters parameters = kernel_of(*launch).prepare(*launch);
      add(driver.graph_add_kernel, &parameters);
    } else if (const plugin::Recording* const captured = command.captured()) {
      add(driver.graph_add_child, static_cast<const GraphRecording*>(captured)->graph());
    } else {
      add(driver.graph_add_child, streams::Communicator<DeviceContext>::capture(*command.collective()).get());
    }
    return node;
  }

  void require_reachable(std::uint64_t address, const char* which_byte) override {
    abi::PointerAttributes found = {};
    const Driver& driver = context().driver();
    // For memory that it does not know, HIP 5 gives an error, and later versions give no address.
    if (const abi::Result result = driver.pointer_get_attributes(&found, reinterpret_cast<const void*>(address));
        result != abi::Result::success) {
      const Failed failed = context().failure(driver.pointer_get_attributes.symbol, result);
      if (result != abi::Result::invalid_value) throw Failed(failed);
      found = {};
    }
    if (found.on_device == nullptr)
      throw_failed(FailureKind::usage,
                   "wrap: the {} byte, at {:#x}, lies in no memory that the HIP runtime knows. Check the address and "
                   "the size; host memory must be page-locked.",
                   which_byte, address);
    if (found.on_host == nullptr && found.is_managed == 0 && found.device != context().chip().index)
      throw_failed(FailureKind::usage, "wrap: the memory at {:#x} is on hip:{}, not on hip:{}. Wrap it on that device.",
                   address, found.device, context().chip().index);
  }

  std::unique_ptr<HipCompiler> compiler_;
  Replay replay_;
};

}  // namespace

plugin::Device* open_device(const plugin::Host& host, Driver driver, Chip chip, std::unique_ptr<HipCompiler> compiler,
                            Replay replay, const std::string& rccl) {
  nccl::Source source = rccl_source(rccl, path_named(driver.path));
  return new HipDevice(host, std::move(driver), std::move(chip), std::move(compiler), replay, std::move(source));
}

}  // namespace giz::hip

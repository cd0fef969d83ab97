// Driving the cpu plugin through the plugin interface.
#include "tests/cpu/rig.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/lower/lower.hpp"
#include "conformance/src/harness/random_program.hpp"
#include "plugins/common/src/failure.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::test {
namespace {

std::vector<std::string> warnings;

void log(plugin::LogLevel level, const char* message) noexcept {
  if (level == plugin::LogLevel::warning) warnings.emplace_back(message);
}

plugin::Status interpret(const plugin::Interpretation& run) noexcept {
  return as_status([&] {
    std::vector<std::span<std::byte>> buffers;
    for (const plugin::HostRegion& region : run.buffers) buffers.emplace_back(region.data, region.bytes);
    ir::interpret(*run.program, {run.subgroup_size, run.blocks, buffers, {run.scalars.begin(), run.scalars.end()}});
  });
}

struct MapSettings final : plugin::Settings {
  std::map<std::string, std::string> values;
  [[nodiscard]] const char* get(const char* key) const noexcept override {
    return values.contains(key) ? values.at(key).c_str() : nullptr;
  }
};

struct StringSink final : plugin::Sink {
  std::string text;
  void append(const char* data, std::uint64_t size) noexcept override { text.append(data, size); }
};

}  // namespace

void must(plugin::Status status) {
  if (status.ok()) return;
  switch (status.failure->kind) {
    case plugin::FailureKind::memory: throw GpuError(GpuError::Kind::memory, status.failure->message);
    case plugin::FailureKind::unavailable: throw GpuError(GpuError::Kind::unavailable, status.failure->message);
    case plugin::FailureKind::usage: throw GpuError(GpuError::Kind::usage, status.failure->message);
    case plugin::FailureKind::compile: throw GpuError(GpuError::Kind::compile, status.failure->message);
    default: throw GpuError(GpuError::Kind::driver, status.failure->message);
  }
}

std::vector<std::string> take_warnings() { return std::exchange(warnings, {}); }

const std::vector<std::string>& installed_libraries() {
  static const std::vector<std::string> paths = [] {
    std::vector<std::string> found;
    for (const std::string& file : cpu::LlvmLibrary::candidates()) {
      std::string path;
      if (as_status([&] { path = cpu::LlvmLibrary(file).path(); }).ok() && std::ranges::count(found, path) == 0)
        found.push_back(path);
    }
    return found;
  }();
  return paths;
}

Rig::Rig(const Opening& opening) : plugin({.log = log, .interpret = interpret}), device(open(opening)) {}

Owned<plugin::Device> Rig::open(const Opening& opening) {
  MapSettings settings;
  settings.values = opening.settings;
  ir::TargetInfo imitated;
  must(plugin.describe(opening.arch.c_str(), imitated));
  plugin::Device* opened = nullptr;
  must(plugin.open({.settings = &settings, .imitate = opening.arch.empty() ? nullptr : &imitated}, info, target,
                   opened));
  return Owned<plugin::Device>(opened);
}

std::string Rig::source_of(const Program& program) {
  StringSink source;
  must(plugin.print(ir::lower(ir::module_of(program), target).module.view(), target, source));
  return source.text;
}

std::string Rig::image_of(const std::string& source) const {
  auto* const compiler = plugin::query<plugin::Compiler>(*device);
  if (compiler == nullptr) return source;
  StringSink image;
  must(compiler->compile({source.c_str(), source.size()}, image));
  return image.text;
}

std::string Rig::image_for(const Opening& absent, const Program& program) {
  MapSettings settings;
  settings.values = absent.settings;
  ir::TargetInfo described;
  must(plugin.describe(absent.arch.c_str(), described));
  StringSink source, image;
  must(plugin.print(ir::lower(ir::module_of(program), described).module.view(), described, source));
  must(plugin::query<plugin::CrossCompiler>(plugin)->compile(settings, described,
                                                             {source.text.c_str(), source.text.size()}, image));
  return image.text;
}

std::unique_ptr<Rig::Kernel> Rig::load(const Program& program, const std::string* image) {
  auto kernel = std::make_unique<Kernel>();
  kernel->module = std::make_unique<ir::Module>(ir::lower(ir::module_of(program), target).module);
  kernel->program = kernel->module->view();
  const std::string bytes = image != nullptr ? *image : image_of(source_of(program));
  plugin::Kernel* loaded = nullptr;
  must(device->load({.program = &kernel->program, .image = {bytes.c_str(), bytes.size()}}, loaded));
  kernel->loaded.reset(loaded);
  return kernel;
}

Owned<plugin::Buffer> Rig::wrap(const void* data) const {
  plugin::Buffer* buffer = nullptr;
  must(plugin::query<plugin::Interop>(*device)->wrap(reinterpret_cast<std::uint64_t>(data), 1, buffer));
  return Owned<plugin::Buffer>(buffer);
}

void Rig::launch(const Kernel& kernel, std::int64_t blocks, List<Words*> buffers, List<std::uint64_t> scalars) const {
  std::vector<Owned<plugin::Buffer>> wrapped;
  std::vector<plugin::Region> regions;
  for (const Words* words : buffers)
    regions.push_back({wrapped.emplace_back(wrap(words->data())).get(), 0, 4 * std::ssize(*words)});
  must(device->launch({.threads = kernel.program.threads,
                       .grid = {blocks},
                       .kernel = kernel.loaded.get(),
                       .buffers = {regions.data(), static_cast<std::uint32_t>(regions.size())},
                       .scalars = {scalars.data(), static_cast<std::uint32_t>(scalars.size())}}));
}

Owned<plugin::Fence> Rig::signal() const {
  plugin::Fence* fence = nullptr;
  must(device->signal(fence));
  return Owned<plugin::Fence>(fence);
}

testing::AssertionResult Rig::agrees(const Program& program, std::int64_t blocks, std::vector<Words> buffers,
                                     List<std::uint64_t> scalars) {
  const std::vector<Words> before = buffers;
  std::vector<Words> expected = buffers;
  std::vector<std::span<std::byte>> spans;
  std::vector<Words*> arguments;
  for (std::size_t at = 0; at < buffers.size(); ++at) {
    spans.push_back(std::as_writable_bytes(std::span(expected[at])));
    arguments.push_back(&buffers[at]);
  }
  ir::interpret(ir::module_of(program).view(), {cpu::subgroup_size, blocks, spans, {scalars.data(), scalars.size()}});
  if (expected == before) return testing::AssertionFailure() << program.name() << " stores nothing";

  const auto kernel = load(program);
  launch(*kernel, blocks, arguments, scalars);
  sync();
  for (std::size_t at = 0; at < buffers.size(); ++at) {
    const auto [got, wanted] = std::ranges::mismatch(buffers[at], expected[at]);
    if (got == buffers[at].end()) continue;
    return testing::AssertionFailure() << program.name() << " with " << program.threads() << " threads: word "
                                       << got - buffers[at].begin() << " of buffer " << at << " is " << *got
                                       << ", but the interpreter gives " << *wanted;
  }
  return testing::AssertionSuccess();
}

Words noise(std::size_t count, std::uint32_t seed) {
  Words words(count);
  std::uint64_t state = seed;
  for (std::uint32_t& word : words) {
    state = state * 6364136223846793005 + 1442695040888963407;
    word = static_cast<std::uint32_t>(state >> 32);
  }
  return words;
}

Program saxpy() {
  Builder k("saxpy", 256);
  const Memory y = k.output(DType::f32), x = k.input(DType::f32);
  const Value a = k.scalar(DType::f32), n = k.scalar(DType::i32), i = k.global_index();
  k.when(i < n, [&] { y.store(i, fma(a, x.load(i), y.load(i))); });
  return k.finish();
}

Program random_program(std::uint32_t seed, int threads) {
  using enum DType;
  conformance::Random random(std::to_string(seed));
  Builder k("random" + std::to_string(seed), threads);
  const Memory output = k.output(i32);
  const Value checksum = write_random_program(
      random, k, {threads, k.input(i32), k.scalar(i32), {u8, f16, i64, bf16, f32}, threads % 16 == 0});
  output.store(k.global_index(), checksum);
  return k.finish();
}

}  // namespace giz::test

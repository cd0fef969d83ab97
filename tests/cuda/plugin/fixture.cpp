#include "tests/cuda/plugin/fixture.hpp"

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/lower/lower.hpp"

namespace giz::test {

testing::AssertionResult succeeds(Status status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status.failure->message;
}

testing::AssertionResult fails(Status status, FailureKind kind, std::initializer_list<std::string_view> parts) {
  if (status.ok()) return testing::AssertionFailure() << "it succeeded";
  const std::string_view text = status.failure->message;
  if (status.failure->kind != kind)
    return testing::AssertionFailure() << "the kind is " << static_cast<int>(status.failure->kind) << ": " << text;
  for (const std::string_view part : parts)
    if (text.find(part) == text.npos) return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
  return testing::AssertionSuccess();
}

void must(Status status) {
  if (!status.ok()) throw std::runtime_error(status.failure->message);
}

const char* MapSettings::get(const char* key) const noexcept {
  const auto found = values.find(key);
  return found == values.end() ? nullptr : found->second.c_str();
}

plugin::Launch Call::launch() const {
  return {.threads = threads,
          .grid = {blocks},
          .kernel = kernel,
          .buffers = table(buffers),
          .scalars = table(scalars),
          .may_start_early = may_start_early};
}

Texts OnStandIn::warnings;

OnStandIn::OnStandIn()
    : cuda({.log = [](plugin::LogLevel level, const char* message) noexcept {
        if (level == plugin::LogLevel::warning) warnings.emplace_back(message);
      }}) {
  stand_in::reset();
  warnings.clear();
  settings.values = {{"library", stand_in::driver_path()}, {"blas_library", stand_in::blas_path()}};
}

void OnStandIn::TearDown() { expect_clean_close(); }

void OnStandIn::expect_clean_close() {
  // Like the core, it destroys nothing that queued work uses. The wait fails where a test has lost the device.
  Held<plugin::Fence> fence;
  if (device && make(fence, *device, &plugin::Device::signal).ok()) static_cast<void>(fence->wait());
  fence.reset();
  kernels_.clear();
  buffers_.clear();
  device.reset();
  EXPECT_EQ(stand_in::violations(), Texts());
  EXPECT_EQ(stand_in::leaks(), Texts());
  EXPECT_EQ(warnings, Texts());
}

Status OnStandIn::try_open(int index) {
  plugin::Device* opened = nullptr;
  const Status status = cuda.open({.index = index, .settings = &settings}, info, target, opened);
  device.reset(opened);
  return status;
}

Status OnStandIn::try_open_on(const stand_in::Machine& machine) {
  expect_clean_close();
  stand_in::reset(machine);
  return try_open();
}

void OnStandIn::sync() {
  Held<plugin::Fence> fence;
  must(make(fence, *device, &plugin::Device::signal));
  must(fence->wait());
}

Region OnStandIn::allocate(std::int64_t bytes) {
  must(make(buffers_.emplace_back(), *device, &plugin::Device::allocate, (bytes + 255) / 256 * 256));
  return {buffers_.back().get(), 0, bytes};
}

Region OnStandIn::upload(const std::vector<float>& values) {
  const Region region = allocate(std::ssize(values) * 4);
  must(device->write(region, reinterpret_cast<const std::byte*>(values.data())));
  return region;
}

std::vector<float> OnStandIn::download(const Region& region) {
  std::vector<float> values(region.bytes / 4);
  must(device->read(region, reinterpret_cast<std::byte*>(values.data())));
  return values;
}

Status OnStandIn::try_load_raw(const std::string& ptx, const char* entry, std::int64_t shared_bytes) {
  const plugin::KernelImage image = {.image = {ptx.c_str(), ptx.size()}, .entry = entry, .shared_bytes = shared_bytes};
  return make(kernels_.emplace_back(), *device, &plugin::Device::load, image);
}

plugin::Kernel* OnStandIn::load_raw(const std::string& ptx, const char* entry, std::int64_t shared_bytes) {
  must(try_load_raw(ptx, entry, shared_bytes));
  return kernels_.back().get();
}

plugin::Kernel* OnStandIn::load(const Program& program) {
  modules_.push_back(ir::lower(ir::module_of(program), target).module);
  const ir::Program& lowered = programs_.emplace_back(modules_.back().view());
  TextSink ptx;
  must(cuda.print(lowered, target, ptx));
  const plugin::KernelImage image = {.program = &lowered, .image = {ptx.text.c_str(), ptx.text.size()}};
  must(make(kernels_.emplace_back(), *device, &plugin::Device::load, image));
  return kernels_.back().get();
}

Target OnStandIn::public_target() const { return ir::to_target(target, "cuda"); }

}  // namespace giz::test

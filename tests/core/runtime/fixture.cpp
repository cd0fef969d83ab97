#include "tests/core/runtime/fixture.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <cstdio>

#include "codegen/src/support/integers.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/shared_objects.hpp"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it.

namespace giz::test {
namespace {

std::vector<std::string> variables() {
  std::vector<std::string> all;
  for (char** entry = environ; *entry != nullptr; ++entry) all.emplace_back(*entry);
  return all;
}

std::string name_in(const std::string& variable) { return variable.substr(0, variable.find('=')); }

}  // namespace

OnMock::OnMock() : environment_(variables()) {
  for (const std::string& variable : environment_)
    if (variable.starts_with("GIZLANG_")) unsetenv(name_in(variable).c_str());
  mock() = {};
  install("mock");
}

OnMock::~OnMock() {
  EXPECT_TRUE(std::exchange(mock().destroyed_in_use, {}).empty()) << "objects were destroyed under work that uses them";
  EXPECT_EQ(mock().live_objects, 0) << "objects of the driver's are left";
  for (const std::string& variable : variables()) unsetenv(name_in(variable).c_str());
  for (const std::string& variable : environment_)
    setenv(name_in(variable).c_str(), variable.substr(variable.find('=') + 1).c_str(), 1);
}

fs::path OnMock::install(const std::string& name, const std::string& built, const fs::path& into) const {
  fs::path file = (into.empty() ? plugins : into) / ("libgiz_plugin_" + name + ".so");
  fs::create_directories(file.parent_path());
  fs::copy_file(core::folder_of_core() / "../lib/test_plugins" / (built + ".so"), file);
  return file;
}

Options OnMock::options(const std::string& device) const {
  return {.device = device, .plugin_path = {plugins}, .cache = cache};
}

void OnMock::set_variable(const std::string& name, const std::string& value) { setenv(name.c_str(), value.c_str(), 1); }

OnEachMock::OnEachMock() {
  using namespace plugin;
  if (GetParam() == Outfit::unified) mock().lacks = {Transfers::name, Graphs::name};
  if (GetParam() != Outfit::bare) return;
  mock().lacks = {Compiler::name, Transfers::name, Mapping::name, VendorBlas::name,
                  Graphs::name,   Timers::name,    Interop::name, TensorMaps::name};
  mock().has_addresses = mock().splits_allocations = false;
}

std::string name_of_outfit(const testing::TestParamInfo<Outfit>& info) {
  return info.param == Outfit::discrete ? "discrete" : info.param == Outfit::unified ? "unified" : "bare";
}

Program affine_program(const std::string& name) {
  Builder k(name, group);
  const Memory to = k.output(DType::f32), from = k.input(DType::f32);
  const Value factor = k.scalar(DType::f32), addend = k.scalar(DType::f32), count = k.scalar(DType::i32);
  const Value i = k.global_index();
  k.await_grid();
  k.when(i < count, [&] { to.store(i, fma(from.load(i), factor, addend)); });
  return k.finish();
}

void affine(const Gpu& gpu, const Buffer& to, const Buffer& from, float factor, float addend) {
  gpu.run(gpu.compile("affine", [] { return affine_program(); }), ceil_div(to.count(), group), group, {to, from},
          {factor, addend, to.count()});
}

void require_positive(const Gpu& gpu, int value) {
  const Kernel kernel = gpu.compile("positive", [] {
    Builder k("positive", 1);
    k.require(k.scalar(DType::i32) > 0, "not positive");
    return k.finish();
  });
  gpu.run(kernel, 1, 1, {}, {value});
}

void idle(const Gpu& gpu, std::int64_t blocks) {
  gpu.run(gpu.compile("idle", [] { return Builder("idle", 1).finish(); }), blocks, 1, {});
}

std::vector<std::byte> pattern(std::int64_t size, int seed) {
  // A prime period, so that a piece in the wrong place shows.
  constexpr std::int64_t period = 65521;
  std::vector<std::byte> bytes;
  for (std::uint32_t state = seed; std::ssize(bytes) < std::min(size, period);)
    bytes.push_back(static_cast<std::byte>((state = state * 1664525 + 1013904223) >> 24));
  bytes.resize(size);
  for (std::int64_t at = period; at < size; at += period)
    std::copy_n(bytes.begin(), std::min(period, size - at), bytes.begin() + at);
  return bytes;
}

void write_file(const fs::path& file, std::string_view contents) {
  core::create_private_folder(file.parent_path());
  core::replace_file(file, contents);
}

std::string contents_of(const fs::path& file) { return core::read_file(file, INT32_MAX).value_or(""); }

std::string said_by(const std::function<void()>& work) {
  testing::internal::CaptureStderr();
  try {
    work();
  } catch (...) {
    testing::internal::GetCapturedStderr();
    throw;
  }
  return testing::internal::GetCapturedStderr();
}

bool holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

pid_t in_child(const std::function<bool()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  constexpr unsigned seconds_until_it_counts_as_hung = 60;
  alarm(seconds_until_it_counts_as_hung);
  bool worked = false;
  try {
    worked = work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "in the child: %s\n", error.what());
  }
  std::exit(worked && !testing::Test::HasFailure() ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool succeeded(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS;
}

OpenFile::OpenFile(const std::vector<std::byte>& contents) {
  write_file(path, {reinterpret_cast<const char*>(contents.data()), contents.size()});
  fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

}  // namespace giz::test

// What the core's tests share: a mock device in folders of its own, and a few small kernels.
#pragma once

#include <gtest/gtest.h>
#include <giz/gpu.hpp>

#include <functional>
#include <string>
#include <vector>

#include "tests/core/runtime/mock_driver.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {

namespace fs = std::filesystem;
using Floats = std::vector<float>;

/// Each test starts with a fresh driver and no GIZLANG_ variables, and fails if it leaves an object of the driver's.
class OnMock : public testing::Test {
 protected:
  OnMock();
  ~OnMock() override;

  /// Copies one of the tests' plugin files into a folder, as the plugin `name`.
  fs::path install(const std::string& name, const std::string& built = "mock", const fs::path& into = {}) const;
  /// Selects the mock, with the test's own cache.
  [[nodiscard]] Options options(const std::string& device = "mock") const;
  [[nodiscard]] Gpu open_mock() const { return open_or_cpu(options()); }
  /// Until the end of the test.
  void set_variable(const std::string& name, const std::string& value);

  TemporaryFolder home;
  fs::path plugins = home.path() / "plugins", cache = home.path() / "cache";

 private:
  std::vector<std::string> environment_;
};

/// A mock with all extensions but Mapping, with Mapping in place of Transfers, or with none.
enum class Outfit { discrete, unified, bare };
class OnEachMock : public OnMock, public testing::WithParamInterface<Outfit> {
 protected:
  OnEachMock();
};
inline const auto each_outfit = testing::Values(Outfit::discrete, Outfit::unified, Outfit::bare);
[[nodiscard]] std::string name_of_outfit(const testing::TestParamInfo<Outfit>& info);

inline constexpr int group = 32;
/// (f32 to, f32 from; f32 factor, addend, i32 count): to = from * factor + addend. It awaits the grid.
[[nodiscard]] Program affine_program(const std::string& name = "affine");
void affine(const Gpu& gpu, const Buffer& to, const Buffer& from, float factor, float addend);
/// Queues a kernel that requires `value` to be positive, with the message "not positive".
void require_positive(const Gpu& gpu, int value);
/// Queues a kernel that does nothing in that many workgroups.
void idle(const Gpu& gpu, std::int64_t blocks);

/// Bytes in which no short run repeats.
[[nodiscard]] std::vector<std::byte> pattern(std::int64_t size, int seed = 0);
void write_file(const fs::path& file, std::string_view contents);
[[nodiscard]] std::string contents_of(const fs::path& file);
/// What `work` writes to standard error.
[[nodiscard]] std::string said_by(const std::function<void()>& work);
[[nodiscard]] bool holds(std::string_view text, std::string_view part);

/// Runs `work` in a forked child, which then exits in the ordinary way. `succeeded` waits for it.
[[nodiscard]] pid_t in_child(const std::function<bool()>& work);
[[nodiscard]] bool succeeded(pid_t child);

/// A temporary file that is open for reading.
class OpenFile {
 public:
  explicit OpenFile(const std::vector<std::byte>& contents);
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() { close(fd); }

  TemporaryFolder folder;
  fs::path path = folder.path() / "weights.bin";
  int fd = -1;
};

}  // namespace giz::test

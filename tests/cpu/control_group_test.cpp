// Reading limits from made-up trees of control groups.
#include "plugins/cpu/src/host/posix/control_group.hpp"

#include <fstream>

#include "tests/support/devices.hpp"

namespace giz::test {
namespace {

class CpuControlGroup : public testing::Test {
 protected:
  void put(const std::string& file, const std::string& text) {
    const std::filesystem::path path = root_.path() / file;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  [[nodiscard]] cpu::ControlGroup group() const { return cpu::ControlGroup(root_.path()); }

  static constexpr cpu::HostMemory machine = {.free = 9000, .total = 10000};

 private:
  TemporaryFolder root_;
};

TEST_F(CpuControlGroup, WithoutFilesNothingIsLimited) {
  EXPECT_EQ(group().processors(), std::nullopt);
  EXPECT_EQ(group().limited(machine).free, 9000);
}

TEST_F(CpuControlGroup, InVersion2AParentsLimitBindsToo) {
  put("proc/self/cgroup", "0::/jobs/a:b\n");
  put("sys/fs/cgroup/jobs/a:b/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  put("sys/fs/cgroup/jobs/memory.max", "max\n");
  put("sys/fs/cgroup/jobs/a:b/memory.max", "4000\n");
  put("sys/fs/cgroup/jobs/a:b/memory.current", "3000\n");
  put("sys/fs/cgroup/jobs/a:b/memory.stat", "anon 2300\ninactive_file 500\nactive_file 200\n");
  EXPECT_EQ(group().processors(), 3);
  EXPECT_EQ(group().limited(machine).total, 4000);
  EXPECT_EQ(group().limited(machine).free, 1700);
}

TEST_F(CpuControlGroup, InVersion1AContainerSeesItsGroupAtTheTop) {
  put("proc/self/cgroup", "4:memory:/docker/abc\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "2500\n");
  EXPECT_EQ(group().processors(), 1);
  EXPECT_EQ(group().limited(machine).total, 2000);
  EXPECT_EQ(group().limited(machine).free, 0);

  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(group().processors(), std::nullopt);
  EXPECT_EQ(group().limited(machine).total, 10000);
}

}  // namespace
}  // namespace giz::test

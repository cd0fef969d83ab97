// Reading the limits of control groups.
#include "plugins/cpu/src/host/posix/control_group.hpp"

#include <algorithm>

#include "codegen/src/support/integers.hpp"
#include "plugins/cpu/src/host/posix/system_files.hpp"

namespace giz::cpu {
namespace {

using Number = std::optional<std::int64_t>;

// A container often sees its own group at the top of the mount, and the path to it leads nowhere. Folders that do not
// exist state no limit, so all are listed.
void add_with_parents(std::vector<std::string>& folders, const std::string& mount, std::string_view group) {
  for (; group.starts_with('/') && group != "/"; group = group.substr(0, group.rfind('/')))
    folders.push_back(mount + std::string(group));
  folders.push_back(mount);
}

Number read_number(const std::string& path) { return leading_number(read_system_file(path)); }

Number processors_in(const std::string& folder) {
  const std::string both = read_system_file(folder + "/cpu.max");
  const std::vector<std::string_view> fields = split(both, ' ');
  const bool is_version_2 = fields.size() == 2;
  const Number quota = is_version_2 ? leading_number(fields[0]) : read_number(folder + "/cpu.cfs_quota_us");
  const Number period = is_version_2 ? leading_number(fields[1]) : read_number(folder + "/cpu.cfs_period_us");
  return quota > 0 && period > 0 ? Number(ceil_div(*quota, *period)) : std::nullopt;
}

struct MemoryFiles {
  const char *limit, *usage, *active_cache, *inactive_cache;
};

constexpr MemoryFiles memory_files[] = {
    {"/memory.max", "/memory.current", "active_file", "inactive_file"},
    {"/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
};

}  // namespace

// Each line is "number:controllers:path", and version 2's has no controllers.
ControlGroup::ControlGroup(const std::string& root) {
  const std::string mounts = root + "/sys/fs/cgroup", lines = read_system_file(root + "/proc/self/cgroup");
  for (const std::string_view line : split(lines, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const std::string_view group = line.substr(fields[0].size() + fields[1].size() + 2);
    if (fields[1].empty()) {
      add_with_parents(processor_folders_, mounts, group);
      add_with_parents(memory_folders_, mounts, group);
    }
    for (const std::string_view controller : split(fields[1], ',')) {
      if (controller == "cpu") add_with_parents(processor_folders_, mounts + "/cpu", group);
      if (controller == "memory") add_with_parents(memory_folders_, mounts + "/memory", group);
    }
  }
}

Number ControlGroup::processors() const {
  Number least;
  for (const std::string& folder : processor_folders_)
    if (const Number allowed = processors_in(folder)) least = std::min(*allowed, least.value_or(*allowed));
  return least;
}

HostMemory ControlGroup::limited(HostMemory machine) const {
  HostMemory memory = machine;
  for (const std::string& folder : memory_folders_) {
    for (const MemoryFiles& files : memory_files) {
      const Number limit = read_number(folder + files.limit);
      if (!limit || *limit >= machine.total) continue;
      const std::string statistics = read_system_file(folder + "/memory.stat");
      const std::int64_t cached = number_field_of(statistics, files.active_cache).value_or(0) +
                                  number_field_of(statistics, files.inactive_cache).value_or(0);
      const std::int64_t used = read_number(folder + files.usage).value_or(0) - cached;
      memory.total = std::min(memory.total, *limit);
      memory.free = std::clamp<std::int64_t>(*limit - used, 0, std::min(memory.free, memory.total));
    }
  }
  return memory;
}

}  // namespace giz::cpu

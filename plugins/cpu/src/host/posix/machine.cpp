// Asking Linux and macOS about the machine.
#include "plugins/cpu/src/host/machine.hpp"

#include <unistd.h>

#include <algorithm>

#ifdef __APPLE__
#include <mach/mach.h>
#include <sys/sysctl.h>

#include "plugins/cpu/src/host/posix/mac_memory.hpp"
#else
#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "plugins/common/src/physical_memory.hpp"
#include "plugins/cpu/src/host/posix/control_group.hpp"
#include "plugins/cpu/src/host/posix/system_files.hpp"
#endif

namespace giz::cpu {

int x86_vector_bytes() {
#ifdef __x86_64__
  // A bundle's code may use all of its level, and a virtual machine may hide any part.
  return __builtin_cpu_supports("x86-64-v4") ? 64 : __builtin_cpu_supports("x86-64-v3") ? 32 : 16;
#else
  return 0;
#endif
}

bool request_amx() {
#if defined(__x86_64__) && defined(__linux__)
  // It is refused before Linux 5.16, and where a thread's signal stack is too small for the tiles.
  constexpr int request_permission = 0x1023, tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

#ifdef __APPLE__

namespace {

std::int64_t system_number(const char* name) {
  std::int64_t number = 0;  // Some have only four bytes, which land in the low half.
  std::size_t size = sizeof(number);
  return sysctlbyname(name, &number, &size, nullptr, 0) == 0 ? number : 0;
}

}  // namespace

#ifdef __aarch64__
bool has_arm_dotprod() { return system_number("hw.optional.arm.FEAT_DotProd") != 0; }
bool has_arm_i8mm() { return system_number("hw.optional.arm.FEAT_I8MM") != 0; }
// Apple's cores are reported to multiply f32 faster.
bool has_arm_bf16() { return false; }
#endif

DataCaches data_caches() {
  const std::int64_t sharers = std::max<std::int64_t>(system_number("hw.perflevel0.cpusperl2"), 1);
  return {system_number("hw.l1dcachesize"), system_number("hw.l2cachesize") / sharers};
}

std::string processor_name() {
  char name[128] = {};
  std::size_t size = sizeof(name) - 1;
  return sysctlbyname("machdep.cpu.brand_string", name, &size, nullptr, 0) == 0 ? name : "processor";
}

int usable_processors() { return std::max(static_cast<int>(system_number("hw.activecpu")), 1); }

HostMemory host_memory() {
  static const mach_port_t host = mach_host_self();
  const std::int64_t total = system_number("hw.memsize");
  vm_statistics64_data_t pages = {};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) != KERN_SUCCESS)
    return {total, total};
  return {available_pages(pages) * sysconf(_SC_PAGESIZE), total};
}

#else

namespace {

int processors_in_affinity_mask() {
  cpu_set_t masks[16] = {};  // One holds only 1024 processors.
  if (sched_getaffinity(0, sizeof(masks), masks) == 0) return CPU_COUNT_S(sizeof(masks), masks);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

const ControlGroup& control_group() {
  static const auto* const group = new ControlGroup;  // Never destroyed: other threads may ask while the process exits.
  return *group;
}

}  // namespace

#ifdef __aarch64__
bool has_arm_dotprod() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_arm_i8mm() { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }
bool has_arm_bf16() { return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0; }
#endif

// sysconf knows the caches only with glibc on x86.
DataCaches data_caches() {
  DataCaches caches;
  for (const char* index : {"0", "1", "2"}) {
    const std::string folder = std::string("/sys/devices/system/cpu/cpu0/cache/index") + index;
    if (read_system_file(folder + "/type").starts_with("Instruction")) continue;
    const std::optional<std::int64_t> level = leading_number(read_system_file(folder + "/level"));
    const std::int64_t bytes = 1024 * leading_number(read_system_file(folder + "/size")).value_or(0);
    if (level == 1) caches.l1_bytes = bytes;
    if (level == 2) caches.l2_bytes = bytes;
  }
  return caches;
}

std::string processor_name() {
  constexpr std::size_t first_processor_bytes = 1024;
  const std::string processors = read_system_file("/proc/cpuinfo", first_processor_bytes);
  return std::string(field_of(processors, "model name").value_or("processor"));
}

int usable_processors() {
  const std::int64_t allowed = processors_in_affinity_mask();
  return static_cast<int>(std::max<std::int64_t>(std::min(allowed, control_group().processors().value_or(allowed)), 1));
}

HostMemory host_memory() {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::optional<std::int64_t> available_kib = number_field_of(read_system_file("/proc/meminfo"), "MemAvailable");
  const std::int64_t free = available_kib ? 1024 * *available_kib : page * sysconf(_SC_AVPHYS_PAGES);
  const HostMemory memory = control_group().limited({free, physical_memory_bytes()});
  rlimit address_space = {};
  if (getrlimit(RLIMIT_AS, &address_space) != 0 || address_space.rlim_cur > static_cast<rlim_t>(INT64_MAX))
    return memory;
  const auto most = static_cast<std::int64_t>(address_space.rlim_cur);
  const std::int64_t mapped = page * leading_number(read_system_file("/proc/self/statm")).value_or(0);
  return {std::clamp<std::int64_t>(most - mapped, 0, memory.free), std::min(memory.total, most)};
}

#endif

}  // namespace giz::cpu

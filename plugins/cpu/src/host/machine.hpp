// What the operating system says about this machine and this process's share of it.
#pragma once

#include <cstdint>
#include <string>

namespace giz::cpu {

/// Of one core; 0 where the system does not say.
struct DataCaches {
  std::int64_t l1_bytes = 0, l2_bytes = 0;
};

struct HostMemory {
  std::int64_t free = 0, total = 0;
};

/// Of the widest x86-64 level that both the processor and the system have; 0 on another processor.
[[nodiscard]] int x86_vector_bytes();
/// Asks the system to keep AMX's registers for this process, and tells whether it will. Only Linux is asked.
[[nodiscard]] bool request_amx();
#ifdef __aarch64__
[[nodiscard]] bool has_arm_dotprod();
[[nodiscard]] bool has_arm_i8mm();
[[nodiscard]] bool has_arm_bf16();
#endif
[[nodiscard]] DataCaches data_caches();
[[nodiscard]] std::string processor_name();
/// The processors in the affinity mask, or fewer if the control group's quota allows fewer.
[[nodiscard]] int usable_processors();
/// Within the control group's limit. Cached files count as free.
[[nodiscard]] HostMemory host_memory();

}  // namespace giz::cpu

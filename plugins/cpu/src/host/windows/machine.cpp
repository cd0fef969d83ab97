// Asking Windows and an x86-64 processor about the machine.
#include "plugins/cpu/src/host/machine.hpp"

#include <intrin.h>

#include <algorithm>
#include <array>
#include <vector>

#include "codegen/src/support/windows/processors.hpp"

namespace giz::cpu {
namespace {

std::array<int, 4> cpuid(unsigned leaf) {
  std::array<int, 4> registers = {};
  __cpuidex(registers.data(), static_cast<int>(leaf), 0);
  return registers;
}

bool has_bits(std::uint64_t word, std::initializer_list<int> bits) {
  return std::ranges::all_of(bits, [&](int bit) { return (word >> bit & 1) != 0; });
}

}  // namespace

int x86_vector_bytes() {
  const std::uint64_t saved = GetEnabledXStateFeatures();
  const int basic = cpuid(1)[2], structured = cpuid(0)[0] >= 7 ? cpuid(7)[1] : 0, extended = cpuid(0x80000001)[2];
  const bool has_v3 = has_bits(saved, {/*ymm*/ 2}) && has_bits(basic, {/*fma*/ 12, /*movbe*/ 22, /*f16c*/ 29}) &&
                      has_bits(structured, {/*bmi*/ 3, /*avx2*/ 5, /*bmi2*/ 8}) && has_bits(extended, {/*lzcnt*/ 5});
  const bool has_v4 = has_v3 && has_bits(saved, {/*masks*/ 5, /*zmm*/ 6, 7}) &&
                      has_bits(structured, {/*avx512f*/ 16, /*dq*/ 17, /*cd*/ 28, /*bw*/ 30, /*vl*/ 31});
  return has_v4 ? 64 : has_v3 ? 32 : 16;
}

bool request_amx() { return false; }

DataCaches data_caches() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> rows(bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  DataCaches caches;
  if (GetLogicalProcessorInformation(rows.data(), &bytes) == 0) return caches;
  for (const auto& row : rows) {
    const bool is_first_cores = row.Relationship == RelationCache && (row.ProcessorMask & 1) != 0;
    if (!is_first_cores || row.Cache.Type == CacheInstruction) continue;
    if (row.Cache.Level == 1) caches.l1_bytes = row.Cache.Size;
    if (row.Cache.Level == 2) caches.l2_bytes = row.Cache.Size;
  }
  return caches;
}

std::string processor_name() {
  const std::array<int, 4> leaves[] = {cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), {}};
  std::string name = reinterpret_cast<const char*>(leaves);
  name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
  return name.empty() ? "processor" : name;
}

int usable_processors() { return win32::usable_processors(); }

HostMemory host_memory() {
  MEMORYSTATUSEX status = {};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  // Windows promises no memory that it could not back.
  return {static_cast<std::int64_t>(std::min(status.ullAvailPhys, status.ullAvailPageFile)),
          static_cast<std::int64_t>(status.ullTotalPhys)};
}

}  // namespace giz::cpu

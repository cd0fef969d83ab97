#include "plugins/cpu/src/host/x86_features.hpp"

#include <array>

#if defined(_M_X64)
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

namespace giz::cpu {
namespace {

/// eax, ebx, ecx and edx. Every processor with AVX2 has the leaf, and gives zeros for a subleaf that it lacks.
std::array<int, 4> extended_features([[maybe_unused]] int subleaf) {
  [[maybe_unused]] constexpr int leaf = 7;
  std::array<int, 4> registers = {};
#if defined(_M_X64)
  __cpuidex(registers.data(), leaf, subleaf);
#elif defined(__x86_64__)
  __cpuid_count(leaf, subleaf, registers[0], registers[1], registers[2], registers[3]);
#endif
  return registers;
}

}  // namespace

bool has_vnni(int vector_bytes) {
  return ((vector_bytes == 64 ? extended_features(0)[2] >> 11 : extended_features(1)[0] >> 4) & 1) != 0;
}

bool has_avx512_bf16() { return (extended_features(1)[0] >> 5 & 1) != 0; }

bool has_amx() {
  constexpr int bf16_tile_and_int8 = 1 << 22 | 1 << 24 | 1 << 25;
  return (extended_features(0)[3] & bf16_tile_and_int8) == bf16_tile_and_int8;
}

}  // namespace giz::cpu

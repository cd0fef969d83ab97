// What an x86-64 processor has beyond its level. None of these says whether the system keeps the registers.
#pragma once

namespace giz::cpu {

/// AVX512-VNNI for vectors of 64 bytes, and else AVX-VNNI.
[[nodiscard]] bool has_vnni(int vector_bytes);
[[nodiscard]] bool has_avx512_bf16();
/// For both bf16 and bytes.
[[nodiscard]] bool has_amx();

}  // namespace giz::cpu

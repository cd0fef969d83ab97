// Whether the processor multiplies four bytes into one sum.
#pragma once

namespace giz::cpu {

/// AVX512-VNNI for vectors of 64 bytes, and else AVX-VNNI. It says nothing of whether the system keeps such vectors.
[[nodiscard]] bool has_vnni(int vector_bytes);

}  // namespace giz::cpu

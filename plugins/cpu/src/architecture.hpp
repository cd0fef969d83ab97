// The families of processors that kernels are printed for.
#pragma once

#include <giz/ir/program.hpp>
#include <giz/ir/target_info.hpp>

#include <cstdint>
#include <string_view>

namespace giz::cpu {

enum class InstructionSet : std::uint8_t { x86, arm };

/// How bytes are multiplied: pairs of products into 16 bits (pmaddubsw), four into 32 (vpdpbusd, usdot), or four whose
/// factors are both signed (sdot).
enum class ByteDots : std::uint8_t { none, pairs, quads, signed_quads };

/// What multiplies from memory to memory: dot products of bf16 pairs (vdpbf16ps, bfdot), or AMX's tiles.
enum class Units : std::uint8_t { none, bf16_dots, amx };

struct Architecture {
  std::string_view name;
  InstructionSet instruction_set;
  /// LLVM's name for the least processor of the family.
  std::string_view llvm_processor;
  int vector_bytes, vector_registers;
  bool converts_f16;
  /// The smallest elements, in bytes, that one instruction moves under a mask: side by side, and from anywhere.
  int least_masked_bytes, least_gathered_bytes;
  ByteDots byte_dots = ByteDots::none;
  /// What the family has beyond `llvm_processor`.
  std::string_view llvm_features = {};
  Units units = Units::none;
};

/// Throws `unavailable` for an unknown name. "" is this processor's.
[[nodiscard]] const Architecture& find_architecture(std::string_view name);
[[nodiscard]] bool host_can_run(const Architecture& architecture);
/// The best of those that this processor runs, or null.
[[nodiscard]] const Architecture* best_for_host(ir::Table<const char*> names);
/// Its target, with this machine's caches and the given number of threads.
[[nodiscard]] ir::TargetInfo target_of(const Architecture& architecture, int threads);

}  // namespace giz::cpu

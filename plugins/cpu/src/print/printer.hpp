// A program as LLVM IR for a processor.
#pragma once

#include <giz/ir/program.hpp>

#include <string>
#include <string_view>

#include "plugins/cpu/src/architecture.hpp"

namespace giz::cpu {

/// Every printed module starts with this.
inline constexpr std::string_view source_heading = "; A gizgpu kernel for ";

/// A module that defines the program's KernelSymbols. It names no triple: the compiler adds that.
[[nodiscard]] std::string print_program(const ir::Program& program, const Architecture& architecture);

}  // namespace giz::cpu

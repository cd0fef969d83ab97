// A program as LLVM IR for a processor.
#pragma once

#include <giz/ir/program.hpp>

#include <string>
#include <string_view>

#include "plugins/cpu/src/architecture.hpp"

namespace giz::cpu {

/// Every printed module starts with this.
inline constexpr std::string_view source_heading = "; A gizgpu kernel for ";

/// Rises whenever a program prints differently, so that no older machine code is taken from the cache.
inline constexpr int printer_version = 1;

/// A module that defines the program's KernelSymbols. It names no triple: the compiler adds that.
[[nodiscard]] std::string print_program(const ir::Program& program, const Architecture& architecture);

}  // namespace giz::cpu

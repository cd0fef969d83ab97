// Printing a program as LLVM IR for an AMD chip.
#pragma once

#include <giz/ir/program.hpp>

#include <string>
#include <string_view>

#include "plugins/hip/src/architectures.hpp"

namespace giz::hip {

/// The program must be verified and lowered for the chip. One that the chip cannot run is a `compile` error.
[[nodiscard]] std::string print_program(const ir::Program& program, const Architecture& chip);

/// Whether this is, unchanged, what `print_program` gave for that chip. No other text is safe to hand to comgr.
[[nodiscard]] bool was_printed_for(std::string_view source, const Architecture& chip);

}  // namespace giz::hip

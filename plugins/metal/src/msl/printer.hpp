// Printing a program in the Metal Shading Language.
#pragma once

#include <giz/ir/program.hpp>

#include <string>

namespace giz::metal {

/// The same text serves every family. Throws `unavailable` for the little that Metal cannot do.
[[nodiscard]] std::string print_msl(const ir::Program& program);

}  // namespace giz::metal

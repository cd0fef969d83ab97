// The rules for where a vector, a tile or a box may start.
#pragma once

#include <cstdint>

#include "codegen/src/interpret/observer.hpp"

namespace giz::check {

/// Throws a fault if the access breaks one. `base` is the address of its memory's first element.
void check_alignment(const ir::Program& program, const ir::Access& access, std::uint64_t base);

}  // namespace giz::check

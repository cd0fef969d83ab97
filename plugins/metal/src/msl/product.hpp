// Tile products, as multiplies of simdgroup_matrix blocks.
#pragma once

#include "codegen/src/source/body.hpp"

namespace giz::metal::msl {

/// Names the thread's place in a block, once for all of the kernel's products.
void print_product_prologue(source::Body& body);
void print_product(source::Body& body, const ir::Instruction& instruction);

}  // namespace giz::metal::msl

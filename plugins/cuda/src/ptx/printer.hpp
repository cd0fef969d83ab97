// Printing a program as PTX.
#pragma once

#include <giz/ir/program.hpp>
#include <giz/ir/target_info.hpp>

#include <string>

namespace giz::cuda {

/// `program` was lowered for `target`. The entry is ir::entry_name(program), and its parameters are each buffer's
/// address, each scalar, and each tiled view's tensor map by value. All workgroup memory is dynamic.
[[nodiscard]] std::string print_ptx(const ir::Program& program, const ir::TargetInfo& target);

}  // namespace giz::cuda

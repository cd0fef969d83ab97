// Loads, stores and atomics.
#pragma once

#include "codegen/src/source/body.hpp"
#include "plugins/webgpu/src/wgsl/storage.hpp"

namespace giz::webgpu::wgsl {

[[nodiscard]] source::Elements print_memory_access(source::Body& body, const Storage& storage,
                                                   const ir::Instruction& instruction);

/// The bits of a word of one dtype, as another.
[[nodiscard]] std::string reinterpreted(std::string_view word, DType from, DType to);

}  // namespace giz::webgpu::wgsl

// Running a builder's kernel on vectors.
#pragma once

#include <giz/kernel.hpp>

#include <span>
#include <vector>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/ir/module.hpp"

namespace giz::test {

using Ints = std::vector<std::int32_t>;
using Floats = std::vector<float>;

template <class T>
std::span<std::byte> bytes_of(std::vector<T>& values) {
  return std::as_writable_bytes(std::span(values));
}

/// Subgroups have 32 threads.
inline void run(Builder& builder, std::int64_t blocks, const std::vector<std::span<std::byte>>& buffers,
                const std::vector<std::uint64_t>& scalars = {}) {
  const Program program = builder.finish();
  ir::interpret(ir::module_of(program).view(), {32, blocks, buffers, scalars});
}

}  // namespace giz::test

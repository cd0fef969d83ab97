// Copies for the library's own use. `operation` names any error.
#pragma once

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

[[nodiscard]] ArrayData dense_copy(std::string_view operation, const ArrayData& source);

/// A dense copy in which these axes run backwards.
[[nodiscard]] ArrayData reversed_copy(std::string_view operation, ArrayData source, AxisSet axes);

/// `source`, or a copy if it may overlap `target`: threads run in no order, so one could overwrite what another has yet
/// to read.
[[nodiscard]] ArrayData apart_from(std::string_view operation, const ArrayData& target, const ArrayData& source);

}  // namespace giz::tensor

// The one list of conformance cases: the command checks, prints and times them.
#pragma once

#include "conformance/src/harness/suite.hpp"

namespace giz::conformance {

/// Whether the core hands it to every shipped plugin as another dtype, whose cases then cover most of its forms.
[[nodiscard]] constexpr bool is_carried_as_another(DType dtype) {
  return is_float8(dtype) || dtype == DType::i16 || dtype == DType::u64;
}

[[nodiscard]] Suite all_cases();

// One function for each file in cases/, which all_cases calls in this order.
void add_buffer_cases(Suite& suite);
void add_runtime_cases(Suite& suite);
void add_arithmetic_cases(Suite& suite);
void add_control_cases(Suite& suite);
void add_memory_cases(Suite& suite);
void add_language_cases(Suite& suite);
void add_math_cases(Suite& suite);
void add_matrix_cases(Suite& suite);
void add_memory_unit_cases(Suite& suite);
void add_async_cases(Suite& suite);
void add_product_cases(Suite& suite);
void add_quantized_cases(Suite& suite);
void add_scaled_cases(Suite& suite);
void add_mixed_product_cases(Suite& suite);
void add_expert_cases(Suite& suite);
void add_convolution_cases(Suite& suite);
void add_product_speed_cases(Suite& suite);
void add_array_value_cases(Suite& suite);
void add_array_double_cases(Suite& suite);
void add_array_layout_cases(Suite& suite);
void add_array_fusion_cases(Suite& suite);
void add_array_line_cases(Suite& suite);
void add_indexed_cases(Suite& suite);
void add_composed_cases(Suite& suite);
void add_layer_cases(Suite& suite);
void add_sampling_cases(Suite& suite);
void add_attention_cases(Suite& suite);

}  // namespace giz::conformance

// The one list of conformance cases: the command checks, prints and times them.
#include "conformance/src/cases.hpp"

namespace giz::conformance {

Suite all_cases() {
  Suite suite;
  add_buffer_cases(suite);
  add_runtime_cases(suite);
  add_arithmetic_cases(suite);
  add_control_cases(suite);
  add_memory_cases(suite);
  add_language_cases(suite);
  add_math_cases(suite);
  add_matrix_cases(suite);
  add_memory_unit_cases(suite);
  add_async_cases(suite);
  add_product_cases(suite);
  add_quantized_cases(suite);
  add_scaled_cases(suite);
  add_mixed_product_cases(suite);
  add_expert_cases(suite);
  add_convolution_cases(suite);
  add_product_speed_cases(suite);
  add_array_value_cases(suite);
  add_array_double_cases(suite);
  add_array_layout_cases(suite);
  add_array_fusion_cases(suite);
  add_array_line_cases(suite);
  add_indexed_cases(suite);
  add_composed_cases(suite);
  add_layer_cases(suite);
  add_sampling_cases(suite);
  add_attention_cases(suite);
  return suite;
}

}  // namespace giz::conformance

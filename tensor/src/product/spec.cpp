#include "tensor/src/product/spec.hpp"

#include "codegen/src/support/text.hpp"

namespace giz::tensor::product {

std::string Epilogue::key() const {
  std::string text = formatted(".{}", name_of(result));
  if (!aligned) text += ".ragged_out";
  if (batches_across) text += ".across";
  if (scales_rows) text += ".row_scales";
  if (scales_columns) text += ".column_scales";
  if (bias) append_formatted(text, ".bias_{}", name_of(*bias));
  if (matrices > 1) text += ".gated";
  if (then != nullptr) append_formatted(text, ".{}", then->key());
  if (row_values != 0) append_formatted(text, ".rows{:x}", row_values);
  if (accuracy == Accuracy::fast) text += ".fast";
  return text;
}

std::string_view key_of(Decomposition decomposition) {
  constexpr std::string_view keys[] = {"", ".split", ".stream", ".serial"};
  return keys[static_cast<std::size_t>(decomposition)];
}

std::string KernelSpec::key() const {
  std::string text = formatted("{}.", name_of(dtype));
  if (right_dtype != dtype) append_formatted(text, "{}.", name_of(right_dtype));
  for (const Layout& layout : {left, right}) {
    text += layout.gathered ? 'g' : layout.major == Major::k ? 'k' : 'o';
    if (!layout.is_aligned()) append_formatted(text, "{}", layout.alignment);
  }
  if (format.bits != 0) append_formatted(text, ".{}", format.key());
  if (promoting)
    append_formatted(text, ".promoted{}_{}x{}", promoting->left_group, promoting->right_rows, promoting->right_group);
  if (window_rank != 0) append_formatted(text, ".conv{}d", window_rank);
  if (grouped) text += ".experts";
  if (trimmed) text += ".trimmed";
  return formatted("{}{}{}", text, epilogue.key(), key_of(decomposition));
}

}  // namespace giz::tensor::product

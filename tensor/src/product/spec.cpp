#include "tensor/src/product/spec.hpp"

#include "codegen/src/support/text.hpp"

namespace giz::tensor::product {

std::string Epilogue::key() const {
  std::string text;
  if (!aligned) text += ".ragged_out";
  if (has_bias) text += ".bias";
  if (matrices > 1) text += ".gated";
  if (then != nullptr) append_formatted(text, ".{}", then->key());
  if (row_values != 0) append_formatted(text, ".rows{:x}", row_values);
  if (accuracy == Accuracy::fast) text += ".fast";
  return text;
}

std::string_view key_of(Decomposition decomposition) {
  return decomposition == Decomposition::split_k ? ".split" : decomposition == Decomposition::stream_k ? ".stream" : "";
}

std::string KernelSpec::key() const {
  std::string text = formatted("{}.", name_of(dtype));
  for (const Layout& layout : {left, right}) {
    text += layout.major == Major::k ? 'k' : 'o';
    if (!layout.is_aligned()) append_formatted(text, "{}", layout.alignment);
  }
  if (format.bits != 0) append_formatted(text, ".{}", format.key());
  return formatted("{}{}{}", text, epilogue.key(), key_of(decomposition));
}

}  // namespace giz::tensor::product

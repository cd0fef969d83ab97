// Reading a tensor that lies in a file as plain elements, or a part of it, into an array.
#pragma once

#include <giz/array/array.hpp>

#include "tensor/src/files/file.hpp"

namespace giz::tensor {

struct StoredElements {
  const InputFile* file;
  std::string_view name;
  DType dtype;
  Shape shape;
  std::int64_t offset;

  /// Fills `target` with those from the index `begin` on, converted to its dtype. It reads no others.
  void load_into(std::string_view operation, const Array& target, List<std::int64_t> begin) const;
};

}  // namespace giz::tensor

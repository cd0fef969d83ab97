// The header of one GGUF file.
#pragma once

#include <giz/array/gguf.hpp>

#include "tensor/src/files/file.hpp"
#include "tensor/src/gguf/types.hpp"

namespace giz::tensor {

struct GgufTensor {
  GgufTensorInfo info = {};
  /// Null for a number that is not known. It then has no bytes.
  const GgufType* type = nullptr;
  const InputFile* file = nullptr;
  std::int64_t offset = 0, bytes = 0;
};

struct GgufHeader {
  GgufMetadata metadata;
  std::map<std::string, GgufTensor, std::less<>> tensors;

  /// The value of `key`, if there is one. It must be an integer.
  [[nodiscard]] std::optional<std::int64_t> integer(const InputFile& file, const std::string& key) const;
};

/// Every tensor lies inside the file, apart from the others, and its rows are whole blocks. They refer to `file`.
[[nodiscard]] GgufHeader read_gguf_header(const InputFile& file);

}  // namespace giz::tensor

// Sharing arrays with other libraries, without a copy.
#pragma once

#include <giz/array/array.hpp>

#include <cstdint>
#include <optional>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace giz {

/// How an array is lent.
struct Lending {
  /// The receiver's stream, as it is given to `__dlpack__`: none is the default one, and -1 asks for no order. It must
  /// last until the deleter is called.
  std::optional<std::int64_t> stream = {};
  /// The receiver may not write the tensor.
  bool read_only = false;
};

/// DLPack 1. The receiver's stream waits for the array's work, and the host does not, unless the device is `cpu`. The
/// memory lives until the receiver has called the deleter, and its stream has done the work queued before that.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Array& array, const Lending& lending = {});
/// The form before DLPack 1. It waits for the array's work.
[[nodiscard]] DLManagedTensor* to_dlpack(const Array& array);

/// The tensor lies on `gpu`, and is ready for work on `gpu.stream()`, which is what to give to `__dlpack__`. Its
/// deleter is called once, after the last use of the array. If this throws, the tensor is still the caller's.
[[nodiscard]] Array from_dlpack(const Gpu& gpu, DLManagedTensorVersioned* tensor);
[[nodiscard]] Array from_dlpack(const Gpu& gpu, DLManagedTensor* tensor);

}  // namespace giz

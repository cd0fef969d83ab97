// Sharing arrays with other libraries, without a copy.
#pragma once

#include <giz/array/array.hpp>

struct DLManagedTensor;

namespace giz {

/// Waits for the array's work. The memory lives until the receiver calls the tensor's deleter.
[[nodiscard]] DLManagedTensor* to_dlpack(const Array& array);

/// The other library has finished its work on the tensor, which lies on `gpu`. Its deleter is called once, after the
/// last use of the array. If this throws, the tensor is still the caller's.
[[nodiscard]] Array from_dlpack(const Gpu& gpu, DLManagedTensor* tensor);

}  // namespace giz

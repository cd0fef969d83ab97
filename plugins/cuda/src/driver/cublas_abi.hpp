// The part of cuBLAS's binary interface that we use. A test holds it against the toolkit's cublas_api.h.
#pragma once

#include "plugins/cuda/src/driver/cuda_abi.hpp"

namespace giz::cuda::cublas {

using Handle = struct HandleObject*;

enum class Result : int {
  success = 0,
  not_initialized = 1,
  allocation_failed = 3,
  invalid_value = 7,
  architecture_mismatch = 8,
  execution_failed = 13,
  not_supported = 15,
};

enum class Operation : int { plain = 0, transposed = 1 };
enum class Element : int { f32 = 0, f16 = 2, bf16 = 14 };
enum class Compute : int { f32 = 68 };
enum class Algorithm : int { automatic = -1 };
enum class MathMode : int { no_reduced_precision_sums = 16 };

}  // namespace giz::cuda::cublas

/// X(our name, exported symbol, parameters...). Every call gives a cublas::Result.
#define GIZ_CUBLAS_CALLS(X)                                                                                            \
  X(create, cublasCreate_v2, cublas::Handle*)                                                                          \
  X(destroy, cublasDestroy_v2, cublas::Handle)                                                                         \
  X(set_stream, cublasSetStream_v2, cublas::Handle, cu::Stream)                                                        \
  X(set_workspace, cublasSetWorkspace_v2, cublas::Handle, void*, std::size_t)                                          \
  X(set_math_mode, cublasSetMathMode, cublas::Handle, cublas::MathMode)                                                \
  X(gemm, cublasGemmEx, cublas::Handle, cublas::Operation, cublas::Operation, int, int, int, const void*, const void*, \
    cublas::Element, int, const void*, cublas::Element, int, const void*, void*, cublas::Element, int,                 \
    cublas::Compute, cublas::Algorithm)

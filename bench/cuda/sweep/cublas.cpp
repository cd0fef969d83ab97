#include "bench/cuda/sweep/cublas.hpp"

#include <dlfcn.h>

#include <array>
#include <bit>

#include "codegen/src/support/fail.hpp"

namespace giz::bench {
namespace {

/// What NVIDIA advises for Hopper.
constexpr std::int64_t workspace_bytes = 32 << 20;
constexpr int f32_sums = 68, f64_sums = 70, i32_sums = 72, tf32_sums = 77, any_algorithm = -1;

int code_of(DType dtype) {
  switch (dtype) {
    case DType::f64: return 1;
    case DType::f16: return 2;
    case DType::i8: return 3;
    case DType::i32: return 10;
    case DType::bf16: return 14;
    case DType::f8_e4m3: return 28;
    default: return 0;
  }
}

void* open_library() {
  for (const char* name : {"libcublas.so.13", "libcublas.so.12"})
    if (void* library = dlopen(name, RTLD_NOW)) return library;
  throw_unavailable("cuBLAS 12 or 13 does not load. Add its folder to LD_LIBRARY_PATH.");
}

/// The function's parameters have the types of the arguments. cuBLASLt's are found too, since cuBLAS needs that.
template <class... Arguments>
void call(const char* symbol, Arguments... arguments) {
  static void* const library = open_library();
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, symbol));
  if (function == nullptr) throw_unavailable("cuBLAS has no {}", symbol);
  if (const int status = function(arguments...); status != 0)
    throw GpuError::from_driver(formatted("{} gave status {}", symbol, status), symbol, status);
}

}  // namespace

Cublas::Cublas(const Gpu& gpu) : gpu_(gpu), workspace_(gpu.bytes(workspace_bytes)) {
  gpu.enter();
  call("cublasCreate_v2", &handle_);
  call("cublasSetStream_v2", handle_, gpu.stream());
  call("cublasSetWorkspace_v2", handle_, workspace_.address(), workspace_bytes);
}

/// cuBLAS is column-major, so it is asked for the transpose of the result.
void Cublas::multiply(const ProductShape& shape, const Buffer& left, const Buffer& right, const Buffer& result) const {
  const int m = static_cast<int>(shape.m), n = static_cast<int>(shape.n), k = static_cast<int>(shape.k);
  const int turns_left = shape.transposes_left ? 1 : 0, turns_right = shape.transposes_right ? 1 : 0;
  const int left_pitch = shape.transposes_left ? m : k, right_pitch = shape.transposes_right ? k : n;
  const bool is_integer = shape.format == "int8", is_double = shape.dtype == DType::f64;
  const int type = code_of(is_integer ? DType::i8 : shape.dtype), output = is_integer ? code_of(DType::i32) : type;
  const int sums = is_integer ? i32_sums : is_double ? f64_sums : shape.format == "tf32" ? tf32_sums : f32_sums;
  const std::uint64_t one = is_integer  ? 1
                            : is_double ? std::bit_cast<std::uint64_t>(1.0)
                                        : std::bit_cast<std::uint32_t>(1.0F);
  const std::uint64_t zero = 0;
  gpu_.enter();
  if (shape.batches == 1) {
    call("cublasGemmEx", handle_, turns_right, turns_left, n, m, k, &one, right.address(), type, right_pitch,
         left.address(), type, left_pitch, &zero, result.address(), output, n, sums, any_algorithm);
  } else {
    call("cublasGemmStridedBatchedEx", handle_, turns_right, turns_left, n, m, k, &one, right.address(), type,
         right_pitch, shape.n * shape.k, left.address(), type, left_pitch, shape.m * shape.k, &zero, result.address(),
         type, n, shape.m * shape.n, static_cast<int>(shape.batches), sums, any_algorithm);
  }
}

std::function<void()> Cublas::scaled_product(const Scaled& x, const Scaled& w, const Buffer& result) const {
  constexpr int transposes_a = 3, a_scales = 17, b_scales = 18, a_scale_mode = 31, b_scale_mode = 32, by_rows = 3;
  constexpr int most_workspace = 1;
  const std::int64_t m = x.shape()[0], n = w.shape()[0], k = w.shape()[1];
  const auto layout = [](DType dtype, std::int64_t rows, std::int64_t columns, std::int64_t pitch) {
    void* made = nullptr;
    call("cublasLtMatrixLayoutCreate", &made, code_of(dtype), rows, columns, pitch);
    return made;
  };
  gpu_.enter();
  void *operation = nullptr, *preference = nullptr;
  call("cublasLtMatmulDescCreate", &operation, f32_sums, code_of(DType::f32));
  const auto set = [&](int attribute, auto value) {
    call("cublasLtMatmulDescSetAttribute", operation, attribute, &value, sizeof value);
  };
  set(transposes_a, 1);
  set(a_scales, w.scales().buffer().address());
  set(b_scales, x.scales().buffer().address());
  for (const int mode : {a_scale_mode, b_scale_mode})
    if (w.block().rows == 1) set(mode, by_rows);
  const Array weights = w.values().contiguous(), rows = x.values().contiguous();
  void *const a = layout(w.dtype(), k, n, k), *const b = layout(x.dtype(), k, m, k),
              *const c = layout(DType::bf16, n, m, n);
  call("cublasLtMatmulPreferenceCreate", &preference);
  call("cublasLtMatmulPreferenceSetAttribute", preference, most_workspace, &workspace_bytes, sizeof workspace_bytes);
  std::array<std::uint64_t, 12> choice = {};  // It starts with the algorithm.
  int found = 0;
  call("cublasLtMatmulAlgoGetHeuristic", handle_, operation, a, b, c, c, preference, 1, choice.data(), &found);
  return [=, this, left = weights.buffer(), right = rows.buffer()] {
    const float one = 1, zero = 0;
    gpu_.enter();
    call("cublasLtMatmul", handle_, operation, &one, left.address(), a, right.address(), b, &zero, result.address(), c,
         result.address(), c, choice.data(), workspace_.address(), workspace_bytes, gpu_.stream());
  };
}

}  // namespace giz::bench

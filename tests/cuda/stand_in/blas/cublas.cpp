// A stand-in cuBLAS on top of the stand-in driver. Its products are real, and column-major.
#include <algorithm>
#include <bit>

#include "codegen/src/support/float_bits.hpp"
#include "plugins/cuda/src/driver/cublas_abi.hpp"
#include "tests/cuda/stand_in/state.hpp"

namespace giz::cuda::cublas {

struct HandleObject : stand_in::BlasHandle {};

namespace {

using stand_in::require;
constexpr auto invalid = static_cast<cu::Result>(Result::invalid_value);

template <class F>
Result serve(const char* symbol, F body) {
  return static_cast<Result>(stand_in::serve(symbol, body));
}

HandleObject& usable(Handle handle) {
  require(handle != nullptr && handle->card == stand_in::current_card(), "the handle is not this context's", invalid);
  return *handle;
}

DType dtype_of(Element element) {
  if (element == Element::f32) return DType::f32;
  return element == Element::f16 ? DType::f16 : DType::bf16;
}

/// `rows` x `columns` after the operation.
class Matrix {
 public:
  Matrix(const void* memory, Element element, Operation operation, int rows, int columns, int leading)
      : address_(reinterpret_cast<cu::Address>(memory)),
        dtype_(dtype_of(element)),
        transposed_(operation == Operation::transposed),
        leading_(leading) {
    require(rows > 0 && columns > 0, "the matrix is empty", invalid);
    require(leading >= (transposed_ ? columns : rows), "a leading dimension is too small", invalid);
    bytes_at(rows - 1, columns - 1);
  }

  [[nodiscard]] float get(int row, int column) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes_at(row, column), size_of(dtype_));
    return std::bit_cast<float>(static_cast<std::uint32_t>(convert_float(bits, dtype_, DType::f32)));
  }

  void set(int row, int column, float value) const {
    const std::uint64_t bits = convert_float(std::bit_cast<std::uint32_t>(value), DType::f32, dtype_);
    std::memcpy(bytes_at(row, column), &bits, size_of(dtype_));
  }

 private:
  std::byte* bytes_at(std::int64_t row, std::int64_t column) const {
    const std::int64_t offset = (transposed_ ? row * leading_ + column : column * leading_ + row) * size_of(dtype_);
    return stand_in::device_bytes(card_, address_, offset + size_of(dtype_)) + offset;
  }

  int card_ = stand_in::current_card();
  cu::Address address_;
  DType dtype_;
  bool transposed_;
  int leading_;
};

}  // namespace

extern "C" {

#define GIZ_DECLARE(name, symbol, ...) Result symbol(__VA_ARGS__);
GIZ_CUBLAS_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE

Result cublasCreate_v2(Handle* handle) {
  return serve(__func__, [&] {
    const auto made = std::make_shared<HandleObject>();
    made->card = stand_in::current_card();
    stand_in::state().blas_handles.push_back(made);
    *handle = made.get();
  });
}

Result cublasDestroy_v2(Handle handle) {
  return serve(__func__, [&] {
    const HandleObject* const ended = &usable(handle);
    std::erase_if(stand_in::state().blas_handles, [&](const auto& held) { return held.get() == ended; });
  });
}

Result cublasSetStream_v2(Handle handle, cu::Stream stream) {
  return serve(__func__, [&] {
    usable(handle).stream = stream;
    handle->has_workspace = false;
  });
}

Result cublasSetWorkspace_v2(Handle handle, void* workspace, std::size_t bytes) {
  return serve(__func__, [&] {
    const auto address = reinterpret_cast<cu::Address>(workspace);
    require(address % 256 == 0, "the workspace is not aligned to 256 bytes", invalid);
    stand_in::device_bytes(usable(handle).card, address, bytes);
    handle->has_workspace = true;
  });
}

Result cublasSetMathMode(Handle handle, MathMode mode) {
  return serve(__func__, [&] { usable(handle).sums_in_f32 = mode == MathMode::no_reduced_precision_sums; });
}

Result cublasGemmEx(Handle handle, Operation a_operation, Operation b_operation, int m, int n, int k, const void* alpha,
                    const void* a_memory, Element a_element, int a_leading, const void* b_memory, Element b_element,
                    int b_leading, const void* beta, void* c_memory, Element c_element, int c_leading, Compute compute,
                    Algorithm /*algorithm*/) {
  return serve(__func__, [&] {
    require(a_element == b_element && (c_element == a_element || c_element == Element::f32), "there is no such product",
            static_cast<cu::Result>(Result::not_supported));
    require(compute == Compute::f32 && usable(handle).sums_in_f32, "the sums might not be in f32", invalid);
    const Matrix a(a_memory, a_element, a_operation, m, k, a_leading);
    const Matrix b(b_memory, b_element, b_operation, k, n, b_leading);
    const Matrix c(c_memory, c_element, Operation::plain, m, n, c_leading);
    const float scale = *static_cast<const float*>(alpha), kept = *static_cast<const float*>(beta);

    stand_in::State& state = stand_in::state();
    const cu::Graph capture = stand_in::find(state.streams, handle->stream).capture;
    if (capture != nullptr && !handle->has_workspace) state.graphs.at(capture).allocates = true;
    stand_in::enqueue(handle->stream, [=] {
      for (int row = 0; row < m; ++row) {
        for (int column = 0; column < n; ++column) {
          float sum = 0;
          for (int step = 0; step < k; ++step) sum += a.get(row, step) * b.get(step, column);
          c.set(row, column, scale * sum + (kept == 0 ? 0 : kept * c.get(row, column)));
        }
      }
    });
  });
}

}  // extern "C"
}  // namespace giz::cuda::cublas

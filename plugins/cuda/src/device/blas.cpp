#include "plugins/cuda/src/device/blas.hpp"

#include <algorithm>
#include <vector>

#include "codegen/src/support/system.hpp"
#include "plugins/common/src/environment.hpp"
#include "plugins/common/src/streams/graphs.hpp"
#include "plugins/cuda/src/device/memory.hpp"
#include "plugins/cuda/src/driver/cublas_abi.hpp"

namespace giz::cuda {

struct BlasCalls {
#define GIZ_DECLARE(name, symbol, ...) VendorCall<cublas::Result, __VA_ARGS__> name = {#symbol};
  GIZ_CUBLAS_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE
};

namespace {

/// Where the system's loader looks, and then in the toolkit.
std::vector<std::string> files_of_version(int major) {
  if (!on_windows)
    return {formatted("libcublas.so.{}", major), formatted("/usr/local/cuda/lib64/libcublas.so.{}", major)};
  const std::string name = formatted("cublas64_{}.dll", major);
  const std::optional<std::filesystem::path> toolkit = folder_in_variable("CUDA_PATH");
  if (!toolkit) return {name};
  return {name, (*toolkit / "bin" / "x64" / name).string(), (*toolkit / "bin" / name).string()};
}

/// Newest first, but none of a later major version than the driver, which could not run it.
std::vector<std::string> installed_libraries(int driver_version) {
  constexpr int oldest = 11, newest = 13;
  std::vector<std::string> names;
  for (int major = std::min(driver_version / 1000, newest); major >= oldest; --major)
    for (std::string& file : files_of_version(major)) names.push_back(std::move(file));
  return names;
}

BlasCalls load_calls(const DeviceContext& context, const std::string& chosen) {
  const VendorLibrary library(chosen.empty() ? installed_libraries(context.driver().version) : std::vector{chosen});
  if (!library)
    throw_failed(FailureKind::unavailable,
                 "cuBLAS does not load ({}). Install it, or set cuda.blas_library to its path.", library.failure());
  BlasCalls calls;
  const auto bind = [&](auto& call) {
    if (!library.bind(call))
      throw_failed(FailureKind::unavailable, "{} has no {}. Set cuda.blas_library to cuBLAS 11 or later.",
                   library.path(), call.symbol);
  };
#define GIZ_BIND(name, ...) bind(calls.name);
  GIZ_CUBLAS_CALLS(GIZ_BIND)
#undef GIZ_BIND
  context.log(plugin::LogLevel::debug, formatted("cuda: loaded {}", library.path()).c_str());
  return calls;
}

[[noreturn]] void throw_blas_failure(const char* symbol, cublas::Result result) {
  const auto failed = [&](FailureKind kind, std::string_view meaning) {
    return Failed(kind, formatted("{} gave status {}{}.", symbol, static_cast<int>(result), meaning), symbol,
                  static_cast<int>(result));
  };
  switch (result) {
    case cublas::Result::allocation_failed: throw failed(FailureKind::memory, ": it is out of memory");
    case cublas::Result::not_supported: throw failed(FailureKind::unavailable, ": it has no such product on this GPU");
    case cublas::Result::not_initialized:
    case cublas::Result::architecture_mismatch:
      throw failed(FailureKind::unavailable,
                   ": it does not start on this GPU and driver. Set cuda.blas_library to a version that fits them");
    default: throw failed(FailureKind::driver, "");
  }
}

template <class... Parameters, class... Arguments>
void check(const VendorCall<cublas::Result, Parameters...>& call, Arguments... arguments) {
  if (const cublas::Result result = call(arguments...); result != cublas::Result::success)
    throw_blas_failure(call.symbol, result);
}

cublas::Element element_of(DType dtype) {
  if (dtype == DType::f16) return cublas::Element::f16;
  return dtype == DType::bf16 ? cublas::Element::bf16 : cublas::Element::f32;
}

cublas::Operation operation(bool transposed) {
  return transposed ? cublas::Operation::transposed : cublas::Operation::plain;
}

void require_supported(const plugin::VendorProduct& product) {
  const DType input = product.input, output = product.output;
  if ((input != DType::f32 && input != DType::f16 && input != DType::bf16) || (output != input && output != DType::f32))
    throw_failed(FailureKind::unavailable,
                 "vendor_matmul: cuBLAS has no product of {} into {}. It takes f32, f16 or bf16, into the same or f32.",
                 name_of(input), name_of(output));
  if (std::max({product.m, product.k, product.n}) > INT32_MAX)
    throw_failed(FailureKind::unavailable, "vendor_matmul: m, k and n are {}, {} and {}, but cuBLAS takes at most {}.",
                 product.m, product.k, product.n, INT32_MAX);
}

}  // namespace

/// A cuBLAS handle, and what it works with.
class CudaBlas::Instance {
 public:
  Instance(DeviceContext& context, const std::string& library)
      : context_(context),
        calls_(load_calls(context, library)),
        workspace_bytes_(context.chip().is_hopper_or_later() ? 32 << 20 : 4 << 20),
        workspace_(allocate_device_memory(context, workspace_bytes_)),
        capture_stream_(create_stream(context)) {
    check(calls_.create, &handle_);
  }
  ~Instance() {
    context_.clean_up([&] { check(calls_.destroy, handle_); });
  }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  void use_stream(cu::Stream stream) {
    if (stream == stream_) return;
    stream_ = nullptr;
    check(calls_.set_stream, handle_, stream);
    // A change of stream resets the workspace. Without one cuBLAS allocates in the stream, which no child graph may.
    check(calls_.set_workspace, handle_, as_pointer(workspace_.get()), static_cast<std::size_t>(workspace_bytes_));
    check(calls_.set_math_mode, handle_, cublas::MathMode::no_reduced_precision_sums);
    stream_ = stream;
  }

  void multiply(const plugin::VendorProduct& product) {
    require_supported(product);
    const int m = static_cast<int>(product.m), k = static_cast<int>(product.k), n = static_cast<int>(product.n);
    if (m == 0 || n == 0) return;
    if (k == 0) {
      const auto bytes = static_cast<std::size_t>(product.m * product.n * size_of(product.output));
      context_.check(context_.driver().memory_set, address_of(product.c), std::uint8_t{0}, bytes, stream_);
      return;
    }
    // cuBLAS is column-major, so it is asked for the transpose of c: that of b times that of a.
    const float one = 1, zero = 0;
    const cublas::Element input = element_of(product.input);
    check(calls_.gemm, handle_, operation(product.transpose_b), operation(product.transpose_a), n, m, k, &one,
          as_pointer(address_of(product.b)), input, product.transpose_b ? k : n, as_pointer(address_of(product.a)),
          input, product.transpose_a ? m : k, &zero, as_pointer(address_of(product.c)), element_of(product.output), n,
          cublas::Compute::f32, cublas::Algorithm::automatic);
  }

  /// Apart from the device's own stream, so that a capture takes in none of the user's calls on that.
  [[nodiscard]] cu::Stream capture_stream() const { return capture_stream_.get(); }

 private:
  DeviceContext& context_;
  BlasCalls calls_;
  std::int64_t workspace_bytes_;
  Owned<cu::Address> workspace_;
  Owned<cu::Stream> capture_stream_;
  cublas::Handle handle_ = nullptr;
  cu::Stream stream_ = nullptr;
};

CudaBlas::CudaBlas(DeviceContext& context, const cu::Stream& selected, std::string library)
    : context_(context), selected_(selected), library_(std::move(library)) {}

CudaBlas::~CudaBlas() = default;

CudaBlas::Instance& CudaBlas::instance() {
  const std::lock_guard lock(loading_);
  if (!instance_) instance_ = std::make_unique<Instance>(context_, library_);
  return *instance_;
}

Status CudaBlas::prepare() noexcept {
  return context_.run([&] { instance(); });
}

Status CudaBlas::multiply(const plugin::VendorProduct& product) noexcept {
  return context_.run([&] {
    Instance& blas = instance();
    blas.use_stream(selected_);
    blas.multiply(product);
  });
}

Owned<cu::Graph> CudaBlas::capture(const plugin::VendorProduct& product) {
  Instance& blas = instance();
  const cu::Stream stream = blas.capture_stream();
  blas.use_stream(stream);
  streams::Capturing<DeviceContext> capturing(context_, stream);
  blas.multiply(product);
  return capturing.finish();
}

}  // namespace giz::cuda

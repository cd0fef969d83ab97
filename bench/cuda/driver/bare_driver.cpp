#include "bench/cuda/driver/bare_driver.hpp"

#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <future>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/files.hpp"

namespace giz::bench {
namespace {

constexpr unsigned non_blocking_stream = 1;
constexpr int relaxed_capture = 2;
constexpr std::size_t piece_bytes = 4 << 20;
constexpr char empty_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }\n";

using AnyFunction = void (*)();

AnyFunction find_in_driver(const char* symbol) {
  static auto* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) throw_unavailable("there is no NVIDIA driver: libcuda.so.1 does not load");
  const auto function = reinterpret_cast<AnyFunction>(dlsym(library, symbol));
  if (function == nullptr) throw_unavailable("the NVIDIA driver has no {}", symbol);
  return function;
}

/// A function of the driver's. Its parameters have the types of the arguments that it is given.
class Call {
 public:
  explicit Call(const char* symbol) : symbol_(symbol), function_(find_in_driver(symbol)) {}

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    if (const int result = reinterpret_cast<int (*)(Arguments...)>(function_)(arguments...); result != 0)
      throw GpuError::from_driver(formatted("{} gave error {}", symbol_, result), symbol_, result);
  }

 private:
  const char* symbol_;
  AnyFunction function_;
};

template <class... Arguments>
void call(const char* symbol, Arguments... arguments) {
  const Call function(symbol);
  function(arguments...);
}

}  // namespace

BareDriver::BareDriver() {
  int device = 0;
  call("cuInit", 0U);
  call("cuDeviceGet", &device, 0);
  call("cuDevicePrimaryCtxRetain", &context_, device);
  call("cuCtxSetCurrent", context_);
  call("cuStreamCreate", &stream_, non_blocking_stream);
}

void BareDriver::prepare_launches(int recorded) {
  Handle module = nullptr, captured = nullptr;
  call("cuModuleLoadData", &module, &empty_ptx[0]);
  call("cuModuleGetFunction", &kernel_, module, &"empty"[0]);
  call("cuStreamBeginCapture_v2", stream_, relaxed_capture);
  queue_launches(recorded);
  call("cuStreamEndCapture", stream_, &captured);
  call("cuGraphInstantiateWithFlags", &graph_, captured, std::uint64_t{0});
}

void BareDriver::queue_launches(int times) const {
  const Call launch_kernel("cuLaunchKernel");
  for (int time = 0; time < times; ++time)
    launch_kernel(kernel_, 1U, 1U, 1U, 1U, 1U, 1U, 0U, stream_, nullptr, nullptr);
}

void BareDriver::launch(int times) const {
  queue_launches(times);
  call("cuStreamSynchronize", stream_);
}

void BareDriver::replay() const {
  call("cuGraphLaunch", graph_, stream_);
  call("cuStreamSynchronize", stream_);
}

void BareDriver::allocate_and_free(std::size_t bytes, int times) const {
  const Call allocate("cuMemAllocAsync"), free("cuMemFreeAsync");
  for (int time = 0; time < times; ++time) {
    std::uint64_t block = 0;
    allocate(&block, bytes, stream_);
    free(block, stream_);
  }
  call("cuStreamSynchronize", stream_);
}

void BareDriver::prepare_reads(const std::filesystem::path& file, int readers) {
  file_bytes_ = std::filesystem::file_size(file);
  file_ = open(file.c_str(), O_RDONLY);
  if (file_ < 0) throw_error(GpuError::Kind::file, "cannot open {}", file.string());
  call("cuMemAlloc_v2", &memory_, file_bytes_);
  readers_.resize(static_cast<std::size_t>(readers));
  for (Reader& reader : readers_) {
    call("cuStreamCreate", &reader.stream, non_blocking_stream);
    call("cuMemHostAlloc", &reader.staging, piece_bytes, 0U);
  }
}

void BareDriver::read_share(std::size_t reader) const {
  const Call copy("cuMemcpyHtoDAsync_v2"), synchronize("cuStreamSynchronize");
  const auto [stream, staging] = readers_[reader];
  call("cuCtxSetCurrent", context_);
  for (std::size_t at = reader * piece_bytes; at < file_bytes_; at += readers_.size() * piece_bytes) {
    const std::size_t bytes = std::min(piece_bytes, file_bytes_ - at);
    core::read_exactly(file_, static_cast<std::int64_t>(at), {staging, bytes});
    copy(memory_ + at, staging, bytes, stream);
    synchronize(stream);
  }
}

void BareDriver::read_file() const {
  std::vector<std::future<void>> shares;
  shares.reserve(readers_.size());
  for (std::size_t reader = 0; reader < readers_.size(); ++reader)
    shares.push_back(std::async(std::launch::async, &BareDriver::read_share, this, reader));
  for (std::future<void>& share : shares) share.get();
}

std::vector<std::byte> BareDriver::bytes_on_device(std::size_t offset, std::size_t count) const {
  std::vector<std::byte> bytes(count);
  call("cuMemcpyDtoH_v2", bytes.data(), memory_ + offset, count);
  return bytes;
}

}  // namespace giz::bench

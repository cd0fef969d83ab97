// Lending arrays to other libraries, and borrowing theirs.
#include <giz/array/dlpack.hpp>

#include <algorithm>
#include <bitset>

#include "core/src/library.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/dlpack_abi.hpp"
#include "tensor/src/array/shapes.hpp"

namespace giz {
namespace {

using tensor::ArrayData;

/// kDLBool, which the header has only from version 0.8, and kDLFloat8_e4m3fn and kDLFloat8_e5m2, from 1.1.
constexpr std::uint8_t boolean_code = 6, e4m3_code = 10, e5m2_code = 12;

constexpr DLPackVersion dlpack_version = {1, 1};
constexpr std::uint64_t read_only_flag = 1;

DLDataType data_type_of(DType dtype) {
  std::uint8_t code = is_float(dtype) ? kDLFloat : is_signed_integer(dtype) ? kDLInt : kDLUInt;
  if (dtype == DType::bf16) code = kDLBfloat;
  if (dtype == DType::boolean) code = boolean_code;
  if (is_float8(dtype)) code = dtype == DType::f8_e4m3 ? e4m3_code : e5m2_code;
  return {code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_of(DLDataType type) {
  for (std::size_t row = 0; row < std::size(dtype_table); ++row) {
    const DLDataType ours = data_type_of(static_cast<DType>(row));
    if (ours.code == type.code && ours.bits == type.bits && ours.lanes == type.lanes) return static_cast<DType>(row);
  }
  throw_usage(
      "from_dlpack: `tensor` has the type code {} with {} bits and {} lanes, which is no DType. Convert it first.",
      type.code, type.bits, type.lanes);
}

DLDevice device_of(std::string_view operation, const Gpu& gpu) {
  for (const auto& [kind, type] : tensor::dlpack_device_types)
    if (kind == gpu.kind()) return {type, library::device_index(gpu)};
  throw_unavailable("{}: the memory of the {} device cannot be shared through DLPack. Copy it by way of a Tensor.",
                    operation, gpu.kind());
}

/// What a lent tensor points to.
template <class Managed>
struct Loan {
  /// The receiver owns the loan, through its tensor.
  [[nodiscard]] static Managed* lend(std::unique_ptr<Loan> loan, DLDevice device) {
    ArrayData& kept = loan->array;
    // The first element's own address, since some libraries ignore byte_offset.
    const std::uint64_t address = kept.span() == 0 ? 0 : kept.from_first().address();
    loan->managed.dl_tensor = {.data = reinterpret_cast<void*>(address),
                               .device = device,
                               .ndim = kept.rank(),
                               .dtype = data_type_of(kept.dtype),
                               .shape = kept.shape.empty() ? nullptr : &kept.shape[0],
                               .strides = kept.strides.data(),
                               .byte_offset = 0};
    loan->is_on_host = device.device_type == kDLCPU;
    if (loan->is_on_host) library::count_host_sharers(kept.buffer, 1);
    loan->managed.manager_ctx = loan.get();
    loan->managed.deleter = [](Managed* self) { std::unique_ptr<Loan>(static_cast<Loan*>(self->manager_ctx))->end(); };
    return &loan.release()->managed;
  }

  void note_use() const {
    const OnQueue receivers(queue);
    library::note_foreign_use(array.buffer, writes);
  }
  /// The receiver may still have work queued on the memory.
  void end() const noexcept {
    try {
      if (is_on_host) library::count_host_sharers(array.buffer, -1);
      if (queue) note_use();
    } catch (const GpuError&) {  // NOLINT(bugprone-empty-catch): the device is lost, or the stream is being captured.
    }
  }

  ArrayData array;
  /// The receiver's, if it named one.
  Queue queue = {};
  bool writes = true, is_on_host = false;
  Managed managed = {};
};

/// The queue for the receiver's `stream`; empty if it wants no order.
Queue receivers_queue(const Gpu& gpu, DLDevice device, std::optional<std::int64_t> stream) {
  if (stream == -1) return {};
  const bool is_cuda = device.device_type == kDLCUDA;
  const std::int64_t usual = is_cuda ? 1 : 0, handle = stream.value_or(usual);
  if (handle < 0 || (is_cuda ? handle == 0 : handle == 1 || handle == 2))
    throw_usage("to_dlpack_versioned: `stream` is {}, which DLPack forbids on {}. The default stream is {}.", handle,
                gpu.kind(), usual);
  // The per-thread stream and the default one wait for each other.
  return gpu.borrow_queue(static_cast<std::uint64_t>(handle == 2 ? usual : handle));
}

using FlippedAxes = std::bitset<Shape::max_rank>;

/// Its dtype, shape and strides, checked. An axis with a negative stride is turned round, and noted in `flipped`.
ArrayData layout_of(const DLTensor& tensor, FlippedAxes& flipped) {
  if (tensor.ndim < 0 || tensor.ndim > static_cast<int>(Shape::max_rank))
    throw_usage("from_dlpack: `tensor` has {} axes, but must have 0 to {}.", tensor.ndim, Shape::max_rank);
  if (tensor.ndim > 0 && tensor.shape == nullptr) throw_usage("from_dlpack: the shape of `tensor` is null.");
  ArrayData array = {.dtype = dtype_of(tensor.dtype)};
  for (int axis = 0; axis < tensor.ndim; ++axis) array.shape.push_back(tensor.shape[axis]);
  const bool has_elements = tensor::checked_bytes("from_dlpack", array.dtype, array.shape) != 0;
  array.strides = tensor::dense_strides(array.shape);
  if (tensor.strides == nullptr || !has_elements) return array;

  // Bounding each axis's part keeps their sum, in bytes, inside 63 bits.
  constexpr std::int64_t farthest = INT64_MAX / 8 / Shape::max_rank;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] == 1) continue;
    const std::int64_t stride = tensor.strides[axis], most = farthest / array.shape[axis];
    if (stride < -most || stride > most)
      throw_usage("from_dlpack: axis {} of `tensor` has the stride {}, which is too large.", axis, stride);
    flipped[axis] = stride < 0;
    array.strides[axis] = std::abs(stride);
    if (flipped[axis] && array.shape[axis] > INT32_MAX)
      throw_usage("from_dlpack: axis {} of `tensor` has a negative stride and more than 2^31 - 1 elements.", axis);
  }
  return array;
}

/// Arrays have no negative strides, so this is a copy.
Array turned_round(Array array, FlippedAxes flipped) {
  const Shape shape = array.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!flipped[axis]) continue;
    Shape along = shape;
    for (std::size_t other = 0; other < shape.size(); ++other) along[other] = other == axis ? shape[axis] : 1;
    const Array backwards = shape[axis] - 1 - Array::arange(array.gpu(), DType::i32, shape[axis]);
    array = array.take_along(backwards.reshape(along), axis);
  }
  return array;
}

template <class Managed>
Array borrow(const Gpu& gpu, Managed* tensor, bool is_read_only) {
  const DLTensor& given = tensor->dl_tensor;
  FlippedAxes flipped;
  ArrayData array = layout_of(given, flipped);
  tensor::expect_supported("from_dlpack", gpu, array.dtype);
  const DLDevice device = device_of("from_dlpack", gpu);
  if (given.device.device_type != device.device_type || given.device.device_id != device.device_id)
    throw_usage(
        "from_dlpack: `tensor` is on DLPack device {} of type {}, but `gpu` ({}) is device {} of type {}. Move it "
        "there first.",
        given.device.device_id, static_cast<int>(given.device.device_type), gpu.kind(), device.device_id,
        static_cast<int>(device.device_type));

  // Set once nothing can throw any more.
  const auto taken = std::make_shared<Managed*>();
  const auto give_back = [taken] {
    if (*taken != nullptr && (*taken)->deleter != nullptr) (*taken)->deleter(*taken);
  };
  if (array.span() == 0) {
    Array empty = tensor::new_array("from_dlpack", gpu, array.dtype, array.shape);
    *taken = tensor;
    give_back();
    return empty;
  }
  std::uint64_t address = reinterpret_cast<std::uintptr_t>(given.data) + given.byte_offset;
  if (given.data == nullptr || address % static_cast<std::uint64_t>(size_of(array.dtype)) != 0)
    throw_usage("from_dlpack: the data of `tensor` is at {:#x}, which is null or not aligned for {}. Copy it first.",
                address, name_of(array.dtype));
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis)
    if (flipped[axis])
      address -= static_cast<std::uint64_t>((array.shape[axis] - 1) * array.strides[axis] * size_of(array.dtype));
  array.gpu = gpu;
  array.buffer = gpu.wrap(address, array.span() * size_of(array.dtype), give_back);
  if (device.device_type == kDLCPU) library::count_host_sharers(array.buffer, 1);
  array.buffer_alignment = tensor::alignment_of(array.buffer);
  const Array shared = tensor::make_array(std::move(array));
  Array result = turned_round(shared, flipped);
  // A write to a copy would not reach the lender.
  if (is_read_only || flipped.any()) library::make_read_only(tensor::data_of(result).buffer);
  *taken = tensor;
  return result;
}

}  // namespace

DLManagedTensor* to_dlpack(const Array& array) {
  const tensor::Argument x("to_dlpack", "array", array);
  const DLDevice device = device_of("to_dlpack", x->gpu);
  if (library::is_read_only(x->buffer)) x.refuse("is read-only, which this form cannot say. Use to_dlpack_versioned.");
  library::sync_for(x->gpu, x->buffer);
  return Loan<DLManagedTensor>::lend(std::make_unique<Loan<DLManagedTensor>>(Loan<DLManagedTensor>{*x}), device);
}

DLManagedTensorVersioned* to_dlpack_versioned(const Array& array, const Lending& lending) {
  using VersionedLoan = Loan<DLManagedTensorVersioned>;
  const tensor::Argument x("to_dlpack_versioned", "array", array);
  const DLDevice device = device_of("to_dlpack_versioned", x->gpu);
  if (library::is_recording(x->gpu)) throw_usage("to_dlpack_versioned cannot be called while recording.");
  auto loan = std::make_unique<VersionedLoan>(VersionedLoan{*x});
  loan->writes = !lending.read_only && !library::is_read_only(x->buffer);
  if (device.device_type != kDLCPU) {
    loan->queue = receivers_queue(x->gpu, device, lending.stream);
    if (loan->queue) loan->note_use();
  } else if (lending.stream.value_or(-1) != -1) {
    throw_usage("to_dlpack_versioned: `stream` is {}, but the cpu has no streams. Leave it out.", *lending.stream);
  } else if (!lending.stream) {
    library::sync_for(x->gpu, x->buffer);
  }
  loan->managed.version = dlpack_version;
  loan->managed.flags = loan->writes ? 0 : read_only_flag;
  return VersionedLoan::lend(std::move(loan), device);
}

Array from_dlpack(const Gpu& gpu, DLManagedTensorVersioned* tensor) {
  if (tensor == nullptr) throw_usage("from_dlpack: `tensor` is null.");
  if (tensor->version.major != dlpack_version.major)
    throw_usage("from_dlpack: `tensor` is of DLPack {}.{}, but must be of version 1. Ask its lender for that.",
                tensor->version.major, tensor->version.minor);
  return borrow(gpu, tensor, (tensor->flags & read_only_flag) != 0);
}

Array from_dlpack(const Gpu& gpu, DLManagedTensor* tensor) {
  if (tensor == nullptr) throw_usage("from_dlpack: `tensor` is null.");
  return borrow(gpu, tensor, false);
}

}  // namespace giz

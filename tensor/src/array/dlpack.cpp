// Lending arrays to other libraries, and borrowing theirs.
#include <dlpack/dlpack.h>
#include <giz/array/dlpack.hpp>

#include <algorithm>

#include "core/src/library.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"

namespace giz {
namespace {

using tensor::ArrayData;

/// kDLBool, which the header has only from version 0.8, and kDLFloat8_e4m3fn and kDLFloat8_e5m2, from 1.1.
constexpr std::uint8_t boolean_code = 6, e4m3_code = 10, e5m2_code = 12;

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

/// DLPack numbers the kinds of memory by vendor, so this one table has to name them.
DLDevice device_of(std::string_view operation, const Gpu& gpu) {
  constexpr std::pair<std::string_view, DLDeviceType> types[] = {{"cpu", kDLCPU}, {"cuda", kDLCUDA}, {"hip", kDLROCM}};
  for (const auto& [kind, type] : types)
    if (kind == gpu.kind()) return {type, library::device_index(gpu)};
  throw_unavailable("{}: the memory of the {} device cannot be shared through DLPack. Copy it by way of a Tensor.",
                    operation, gpu.kind());
}

/// What a lent tensor points to.
struct Loan {
  ArrayData array;
  DLManagedTensor managed = {};
};

/// Its dtype, shape and strides, checked.
ArrayData layout_of(const DLTensor& tensor) {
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
    array.strides[axis] = tensor.strides[axis];
    if (array.strides[axis] < 0 || array.strides[axis] > farthest / array.shape[axis])
      throw_usage(
          "from_dlpack: axis {} of `tensor` has the stride {}, which is negative or too large. Make the tensor "
          "contiguous first.",
          axis, array.strides[axis]);
  }
  return array;
}

}  // namespace

DLManagedTensor* to_dlpack(const Array& array) {
  const tensor::Argument x("to_dlpack", "array", array);
  const DLDevice device = device_of("to_dlpack", x->gpu);
  // The first element's own address, since some libraries ignore byte_offset.
  const std::uint64_t address = x->span() == 0 ? 0 : x->from_first().address();
  library::sync_for(x->gpu, x->buffer);

  auto* loan = new Loan{*x};
  ArrayData& kept = loan->array;
  loan->managed.dl_tensor = {.data = reinterpret_cast<void*>(address),
                             .device = device,
                             .ndim = kept.rank(),
                             .dtype = data_type_of(kept.dtype),
                             .shape = kept.shape.empty() ? nullptr : &kept.shape[0],
                             .strides = kept.strides.data(),
                             .byte_offset = 0};
  loan->managed.manager_ctx = loan;
  loan->managed.deleter = [](DLManagedTensor* managed) { delete static_cast<Loan*>(managed->manager_ctx); };
  return &loan->managed;
}

Array from_dlpack(const Gpu& gpu, DLManagedTensor* tensor) {
  if (tensor == nullptr) throw_usage("from_dlpack: `tensor` is null.");
  const DLTensor& given = tensor->dl_tensor;
  ArrayData array = layout_of(given);
  tensor::expect_supported("from_dlpack", gpu, array.dtype);
  const DLDevice device = device_of("from_dlpack", gpu);
  if (given.device.device_type != device.device_type || given.device.device_id != device.device_id)
    throw_usage(
        "from_dlpack: `tensor` is on DLPack device {} of type {}, but `gpu` ({}) is device {} of type {}. Move it "
        "there first.",
        given.device.device_id, static_cast<int>(given.device.device_type), gpu.kind(), device.device_id,
        static_cast<int>(device.device_type));

  const auto give_back = [tensor] {
    if (tensor->deleter != nullptr) tensor->deleter(tensor);
  };
  if (array.span() == 0) {
    Array empty = tensor::new_array("from_dlpack", gpu, array.dtype, array.shape);
    give_back();
    return empty;
  }
  const std::uint64_t address = reinterpret_cast<std::uintptr_t>(given.data) + given.byte_offset;
  if (given.data == nullptr || address % static_cast<std::uint64_t>(size_of(array.dtype)) != 0)
    throw_usage("from_dlpack: the data of `tensor` is at {:#x}, which is null or not aligned for {}. Copy it first.",
                address, name_of(array.dtype));
  array.gpu = gpu;
  array.buffer = gpu.wrap(address, array.span() * size_of(array.dtype), give_back);
  array.buffer_alignment = tensor::alignment_of(array.buffer);
  return tensor::make_array(std::move(array));
}

}  // namespace giz

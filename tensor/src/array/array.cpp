// Making arrays, asking about them, and moving them between the host and devices.
#include <algorithm>

#include "core/src/library.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"

namespace giz {

using tensor::Argument;

namespace detail {

bool ArrayData::dense() const {
  bool in_order = true;
  std::int64_t expected = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 0) return true;
    in_order = in_order && (shape[axis] == 1 || strides[axis] == expected);
    expected *= shape[axis];
  }
  return in_order;
}

std::int64_t ArrayData::span() const {
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return 0;
    last += (shape[axis] - 1) * strides[axis];
  }
  return last + 1;
}

int ArrayData::alignment() const {
  const std::int64_t bits = offset * size_of(dtype) | buffer_alignment;
  return static_cast<int>(bits & -bits);
}

Buffer ArrayData::from_first() const { return buffer.view(offset * size_of(dtype), span() * size_of(dtype)); }

namespace {

using SharedData = std::shared_ptr<const ArrayData>;

bool has_no_memory(const SharedData& data) { return !data || !data->buffer; }

bool same_elements(const SharedData& a, const SharedData& b) {
  if (a == b) return true;
  if (!a->gpu.same(b->gpu) || a->dtype != b->dtype || a->span() != b->span()) return false;
  return library::position_of(a->from_first()) == library::position_of(b->from_first()) &&
         ((a->dense() && b->dense()) || (a->shape == b->shape && a->strides == b->strides));
}

}  // namespace

constinit const HandleKind array_kind = kind_of<SharedData, has_no_memory, same_elements>;

class PendingTensor {
 public:
  explicit PendingTensor(const ArrayData& dense)
      : dtype_(dense.dtype), shape_(dense.shape), download_(library::start_download(dense.gpu, dense.from_first())) {}

  [[nodiscard]] bool ready() const { return download_->ready(); }
  [[nodiscard]] Tensor get() const { return {dtype_, shape_, download_->get()}; }

 private:
  DType dtype_;
  Shape shape_;
  std::shared_ptr<const library::Download> download_;
};

}  // namespace detail

namespace tensor {

Array make_array(ArrayData data) { return ArrayAccess::make(std::make_shared<const ArrayData>(std::move(data))); }

int alignment_of(const Buffer& buffer) {
  return static_cast<int>(std::min<std::int64_t>(library::alignment(buffer), widest_access));
}

Array dense_array(const Gpu& gpu, Buffer buffer, DType dtype, const Shape& shape) {
  const int alignment = alignment_of(buffer);
  return make_array({.gpu = gpu,
                     .buffer = std::move(buffer),
                     .dtype = dtype,
                     .shape = shape,
                     .strides = dense_strides(shape),
                     .buffer_alignment = alignment});
}

Array new_array(std::string_view operation, const Gpu& gpu, DType dtype, const Shape& shape) {
  const std::int64_t bytes = checked_bytes(operation, dtype, shape);
  expect_supported(operation, gpu, dtype);
  return dense_array(gpu, library::result(gpu, bytes), dtype, shape);
}

}  // namespace tensor

namespace {

/// Refused here, before a copy of a view could be recorded for a download that will not happen.
void expect_not_recording(std::string_view operation, const Gpu& gpu) {
  if (library::is_recording(gpu))
    throw_usage("{}: a download cannot be part of a recording. Call it after record() has returned.", operation);
}

}  // namespace

Array Array::empty(const Gpu& gpu, DType dtype, Shape shape) {
  const std::int64_t bytes = tensor::checked_bytes("empty", dtype, shape);
  tensor::expect_supported("empty", gpu, dtype);
  return tensor::dense_array(gpu, gpu.bytes(bytes), dtype, shape);
}

Array Array::wrap(const Gpu& gpu, const Buffer& buffer, DType dtype, Shape shape) {
  const std::int64_t bytes = tensor::checked_bytes("wrap", dtype, shape);
  tensor::expect_supported("wrap", gpu, dtype);
  if (!buffer) throw_usage("wrap: `buffer` is an empty Buffer. Allocate it first.");
  if (!library::owns(gpu, buffer))
    throw_usage("wrap: `buffer` belongs to another device than {} ({}). Pass the Gpu that made it.", gpu.kind(),
                gpu.name());
  if (buffer.bytes() < bytes)
    throw_usage("wrap: `buffer` has {} bytes, but {} {} takes {}.", buffer.bytes(), name_of(dtype), shape.to_string(),
                bytes);
  if (library::alignment(buffer) < size_of(dtype))
    throw_usage("wrap: `buffer` does not start at a multiple of {} bytes, as {} must. Move the start of the view.",
                size_of(dtype), name_of(dtype));
  return tensor::dense_array(gpu, buffer.untyped(), dtype, shape);
}

Gpu Array::gpu() const { return Argument::described("gpu", *this)->gpu; }
DType Array::dtype() const { return Argument::described("dtype", *this, true)->dtype; }
Shape Array::shape() const { return Argument::described("shape", *this)->shape; }
bool Array::dense() const { return Argument::described("dense", *this)->dense(); }

Buffer Array::buffer() const {
  const Argument x("buffer", "x", *this);
  if (!x->dense()) x.refuse("is a view whose elements do not follow each other. Make it contiguous() first.");
  return library::typed(x->from_first(), x->dtype);
}

Tensor Array::to_tensor() const {
  const Argument x("to_tensor", "x", *this);
  expect_not_recording("to_tensor", x->gpu);
  return {x->dtype, x->shape, x->gpu.download_bytes(contiguous().buffer())};
}

Tensor Array::only_element() const {
  const Argument x("item", "x", *this);
  if (x->shape.elements() != 1)
    x.refuse("has the shape {}, but must have one element. Index or reduce it first.", x->shape.to_string());
  expect_not_recording("item", x->gpu);
  return to_tensor();
}

std::ostream& operator<<(std::ostream& out, const Array& array) { return out << array.to_tensor(); }

Pending Array::to_tensor_async() const {
  expect_not_recording("to_tensor_async", Argument("to_tensor_async", "x", *this)->gpu);
  Pending pending;
  pending.state_ = std::make_shared<detail::PendingTensor>(tensor::data_of(contiguous()));
  return pending;
}

Array Array::on(const Gpu& gpu) const {
  const Argument x("on", "x", *this);
  tensor::expect_supported("on", gpu, x->dtype);
  if (gpu.same(x->gpu)) return *this;
  expect_not_recording("on", x->gpu);
  if (gpu.kind() == x->gpu.kind())
    if (Buffer copy = library::copy_from_peer(gpu, contiguous().buffer()))
      return tensor::dense_array(gpu, std::move(copy), x->dtype, x->shape);
  return to_tensor().on(gpu);
}

Array Tensor::on(const Gpu& gpu) const {
  expect_valid("on");
  tensor::expect_supported("on", gpu, dtype_);
  return tensor::dense_array(gpu, gpu.upload_bytes(*bytes_), dtype_, shape_);
}

bool Pending::ready() const {
  if (!state_) throw_usage("Pending::ready: the Pending is empty. Get one from to_tensor_async().");
  return state_->ready();
}

Tensor Pending::get() const {
  if (!state_) throw_usage("Pending::get: the Pending is empty. Get one from to_tensor_async().");
  return state_->get();
}

}  // namespace giz

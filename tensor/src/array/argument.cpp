// The wording of the checks that operations share.
#include "tensor/src/array/argument.hpp"

#include <algorithm>

#include "core/src/library.hpp"
#include "tensor/src/array/overlap.hpp"
#include "tensor/src/array/shapes.hpp"

namespace giz::tensor {

std::string Argument::label() const {
  return position_ < 0 ? formatted("`{}`", name_) : formatted("`{}[{}]`", name_, position_);
}

void Argument::refuse_empty() const { refuse("is an empty Array: it was never set, was moved from, or was disposed."); }

void Argument::refuse_traced() const {
  refuse(
      "is being traced by fuse, which takes only elementwise operations, cast, where, dtype and reductions. Call {} "
      "outside the body, on real arrays.",
      operation_);
}

void Argument::expect_computable() const {
  if (is_float8(data_->dtype))
    refuse("is {}, which is only stored, moved and cast. Convert it first, as with cast(DType::bf16).",
           name_of(data_->dtype));
}

void Argument::expect_float() const {
  expect_computable();
  if (!is_float(data_->dtype))
    refuse("is {}, but must be a float. Convert it first with cast(DType::f32).", name_of(data_->dtype));
}

void Argument::expect_float_up_to_f32() const {
  expect_float();
  if (data_->dtype == DType::f64)
    refuse("is f64, but must be f32, f16 or bf16. Convert it first with cast(DType::f32).");
}

void Argument::expect_number() const {
  expect_computable();
  if (data_->dtype == DType::boolean)
    refuse("is boolean, but must be a float or an integer. Convert it first with cast(DType::i32).");
}

void Argument::expect_integer() const {
  if (!is_integer(data_->dtype))
    refuse("is {}, but must be an integer. Convert it first with cast(DType::i32).", name_of(data_->dtype));
}

void Argument::expect_dtype(DType dtype) const {
  if (data_->dtype != dtype)
    refuse("is {0}, but must be {1}. Convert it first with cast(DType::{1}).", name_of(data_->dtype), name_of(dtype));
}

void Argument::expect_same_dtype(const Argument& other) const {
  if (data_->dtype != other->dtype)
    refuse("is {0} but {1} is {2}. Convert one of them first, as with cast(DType::{2}).", name_of(data_->dtype),
           other.label(), name_of(other->dtype));
}

void Argument::expect_same_device(const Argument& other) const {
  if (!data_->gpu.same(other->gpu))
    refuse("is on {} ({}) but {} is on another device, {} ({}). Move one of them first with on(gpu).",
           data_->gpu.kind(), data_->gpu.name(), other.label(), other->gpu.kind(), other->gpu.name());
}

void Argument::expect_like(const Argument& other) const {
  expect_same_device(other);
  expect_same_dtype(other);
}

void Argument::expect_rank(int rank) const {
  if (data_->rank() != rank)
    refuse("has the shape {}, but must have rank {}. Reshape it first.", data_->shape.to_string(), rank);
}

void Argument::expect_rank_at_least(int rank) const {
  if (data_->rank() < rank)
    refuse("has the shape {}, but must have rank {} or more. Reshape it first.", data_->shape.to_string(), rank);
}

void Argument::expect_shape(const Shape& shape) const {
  if (data_->shape != shape) refuse("has the shape {}, but must have {}.", data_->shape.to_string(), shape.to_string());
}

void Argument::expect_countable() const {
  if (data_->shape.elements() > INT32_MAX)
    refuse("has {} elements, too many for i32 indices. Slice it into parts first.", data_->shape.elements());
}

void Argument::expect_broadcasts_to(const Shape& shape) const {
  if (broadcast_together(data_->shape, shape) != shape)
    refuse("has the shape {}, which does not broadcast to {}. From the last axis, each size must match or be 1.",
           data_->shape.to_string(), shape.to_string());
}

void Argument::expect_writable() const {
  if (data_->detached)
    refuse(
        "comes from a reshape that had to copy, a flip, or a subscript that is an array or has a negative step, so the "
        "array that it came from would not change. Write to that array, with assign_at or add_at. To write to the "
        "copy, take its contiguous().");
  if (!may_overlap_itself(*data_)) return;
  for (int axis = 0; axis < data_->rank(); ++axis)
    if (data_->size(axis) > 1 && data_->stride(axis) == 0)
      refuse("is a broadcast view, whose elements along axis {} are one in memory. Write to the array that it views.",
             axis);
  refuse("has the shape {} and the strides [{}], so some of its elements may be one in memory. Make it contiguous().",
         data_->shape.to_string(), joined(std::span(data_->strides).first(data_->shape.size())));
}

std::size_t Argument::axis(std::int64_t axis) const {
  const int rank = data_->rank();
  if (rank == 0) refuse("has the shape [], and so no axis {}. Reshape it first.", axis);
  if (axis < -rank || axis >= rank)
    refuse("has the shape {}, and so no axis {}. Choose one from {} to {}.", data_->shape.to_string(), axis, -rank,
           rank - 1);
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

AxisSet Argument::axes(const Axes& axes) const {
  if (!axes.indices()) return (1U << data_->rank()) - 1;
  AxisSet named;
  for (const std::int64_t given : *axes.indices()) {
    const std::size_t index = axis(given);
    if (named[index]) refuse("has its axis {} twice in [{}]. Name each once.", index, joined(*axes.indices()));
    named[index] = true;
  }
  return named;
}

Shape Argument::broadcast_with(const Shape& shape) const {
  const std::optional<Shape> together = broadcast_together(shape, data_->shape);
  if (!together)
    refuse("has the shape {}, which does not broadcast with {}. From the last axis, sizes must match or be 1.",
           data_->shape.to_string(), shape.to_string());
  return *together;
}

std::vector<std::size_t> resolve_axes(std::string_view operation, const Axes& axes, std::size_t rank) {
  std::vector<std::size_t> resolved;
  if (!axes.indices()) {
    while (resolved.size() < rank) resolved.push_back(resolved.size());
    return resolved;
  }
  const auto count = static_cast<std::int64_t>(rank);
  for (const std::int64_t axis : *axes.indices()) {
    if (axis < -count || axis >= count) throw_usage("{}: an array of rank {} has no axis {}.", operation, rank, axis);
    const auto index = static_cast<std::size_t>(axis < 0 ? axis + count : axis);
    if (std::ranges::count(resolved, index) != 0)
      throw_usage("{}: axis {} is twice in [{}]. Name each once.", operation, index, joined(*axes.indices()));
    resolved.push_back(index);
  }
  return resolved;
}

Array array_like(std::string_view operation, std::string_view name, const Term& term, const Argument& like) {
  if (const Array* array = ArrayAccess::array(term)) {
    Argument(operation, name, *array).expect_like(like);
    return *array;
  }
  expect_fits(operation, name, *ArrayAccess::number(term), like->dtype);
  return Array::full(like->gpu, like->dtype, {}, *ArrayAccess::number(term));
}

void expect_fits(std::string_view operation, std::string_view name, const Scalar& number, DType dtype) {
  if (!number.fits(dtype))
    throw_usage("{}: `{}` is {}, which {} cannot hold. Use a number that it can, or cast to another dtype first.",
                operation, name, number.to_string(), name_of(dtype));
}

void expect_may_wait(std::string_view operation, const Gpu& gpu) {
  if (library::is_recording(gpu))
    throw_usage(
        "{}: the size of the result depends on the data, so it cannot be part of a recording. Call it outside "
        "record(), or keep the size fixed with where.",
        operation);
}

void expect_device(std::string_view operation, const Gpu& gpu) {
  if (!gpu) throw_usage("{}: `gpu` is an empty Gpu. Open one first with open_or_cpu().", operation);
}

void expect_supported(std::string_view operation, const Gpu& gpu, DType dtype) {
  expect_device(operation, gpu);
  if (!gpu.supports(dtype))
    throw_usage("{}: the {} device has no {}. Use a dtype that it supports: a Tensor can be cast on the host.",
                operation, gpu.kind(), name_of(dtype));
}

}  // namespace giz::tensor

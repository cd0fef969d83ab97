// An array beside a list of where each of its elements comes from. The list knows nothing of strides.
#pragma once

#include <giz/array.hpp>

#include "conformance/src/harness/trial.hpp"

namespace giz::conformance {

[[nodiscard]] Array to_array(const Gpu& gpu, const Data& data, const Shape& shape);
/// Of rank 1.
[[nodiscard]] Array to_array(const Gpu& gpu, const Data& data);

class TrackedView {
 public:
  TrackedView(const Gpu& gpu, const Data& data, const Shape& shape);

  [[nodiscard]] TrackedView reshape(const Shape& shape) const;
  [[nodiscard]] TrackedView transpose(List<int> order) const;
  [[nodiscard]] TrackedView broadcast_to(const Shape& shape) const;
  /// With bounds for every axis, inside the shape.
  [[nodiscard]] TrackedView slice(List<std::int64_t> begin, List<std::int64_t> end) const;

  [[nodiscard]] const Array& array() const { return array_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// The elements that it should have.
  [[nodiscard]] Data elements() const;
  /// The array that it views, and what that should hold once this view has been assigned `elements`.
  [[nodiscard]] const Array& whole() const { return whole_; }
  [[nodiscard]] Data whole_with(const Data& elements) const;

 private:
  using Coordinates = std::vector<std::int64_t>;
  /// The view of `shape` whose element at some coordinates is this one's at `source(coordinates)`.
  template <class F>
  [[nodiscard]] TrackedView rearranged(Array array, const Shape& shape, F source) const;

  Array whole_, array_;
  Data data_;
  Shape shape_;
  std::vector<std::int64_t> places_;
};

// Dense arrays of the trial's random numbers. See Random.
[[nodiscard]] TrackedView tracked_bits(Trial& trial, DType dtype, const Shape& shape);
[[nodiscard]] TrackedView tracked_uniform(Trial& trial, DType dtype, const Shape& shape, double largest = 1);
[[nodiscard]] TrackedView tracked_integers(Trial& trial, DType dtype, const Shape& shape, std::int64_t low,
                                           std::int64_t high);

}  // namespace giz::conformance

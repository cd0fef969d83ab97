// Declaring each of a kernel's parameters once, together with how a call gives its argument.
#pragma once

#include <giz/gpu.hpp>
#include <giz/tile/divisor.hpp>

#include <functional>
#include <vector>

namespace giz::tensor {

/// Whether a kernel reads an input before `await_grid`.
enum class Reading : std::uint8_t { late, early };

/// The arguments of a run.
struct Arguments {
  std::vector<Buffer> buffers;
  std::vector<Scalar> scalars;
};

/// `Call` is what the host knows of one run. A list outlives its Builder, and holds no Gpu.
template <class Call>
class ParameterList {
 public:
  template <class T>
  using Getter = std::function<T(const Call&)>;

  [[nodiscard]] Value scalar(Builder& k, DType dtype, Getter<Scalar> get) {
    scalars_.push_back(std::move(get));
    return k.scalar(dtype);
  }
  /// An i32 that is positive.
  [[nodiscard]] tiles::Divisor divisor(Builder& k, const Getter<std::int64_t>& get) {
    const Value size = scalar(k, DType::i32, get);
    const Value multiplier =
        scalar(k, DType::u32, [get](const Call& call) { return tiles::Divisor::multiplier_for(get(call)); });
    return {size, multiplier,
            scalar(k, DType::u32, [get](const Call& call) { return tiles::Divisor::shift_for(get(call)); })};
  }
  [[nodiscard]] Memory input(Builder& k, DType dtype, Getter<Buffer> get, Reading reading = Reading::late) {
    buffers_.push_back(std::move(get));
    return reading == Reading::early ? k.early_input(dtype) : k.input(dtype);
  }
  [[nodiscard]] Memory output(Builder& k, DType dtype, Getter<Buffer> get) {
    buffers_.push_back(std::move(get));
    return k.output(dtype);
  }

  [[nodiscard]] Arguments arguments_for(const Call& call) const {
    Arguments arguments;
    arguments.buffers.reserve(buffers_.size());
    arguments.scalars.reserve(scalars_.size());
    for (const Getter<Buffer>& get : buffers_) arguments.buffers.push_back(get(call));
    for (const Getter<Scalar>& get : scalars_) arguments.scalars.push_back(get(call));
    return arguments;
  }

 private:
  std::vector<Getter<Buffer>> buffers_;
  std::vector<Getter<Scalar>> scalars_;
};

}  // namespace giz::tensor

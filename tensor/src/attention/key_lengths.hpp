// The `key_lengths` of attention, as a kernel reads them.
#pragma once

#include <giz/kernel.hpp>

#include <vector>

#include "tensor/src/array/data.hpp"

namespace giz::tensor::attention {

class KeyLengths {
 public:
  /// Declares its parameters.
  explicit KeyLengths(Builder& k) : k_(k), lengths_(k.input(DType::i32)), stride_(k.scalar(DType::i64)) {}
  static void append_arguments(const ArrayData& lengths, std::vector<Buffer>& buffers, std::vector<Scalar>& scalars) {
    buffers.push_back(lengths.from_first());
    scalars.emplace_back(lengths.stride(0));
  }

  /// The batch's length. One outside 0 to `keys` is a fault, and counts as 0.
  [[nodiscard]] Value checked(const Value& batch, const Value& keys) const {
    const Value length = lengths_.load(cast(batch, DType::i64) * stride_);
    const Value valid = cast(length, DType::u32) <= cast(keys, DType::u32);
    k_.require(valid, "sdpa: one of `key_lengths` is negative, or above the number of keys");
    return select(valid, length, 0);
  }

 private:
  Builder& k_;
  Memory lengths_;
  Value stride_;
};

}  // namespace giz::tensor::attention

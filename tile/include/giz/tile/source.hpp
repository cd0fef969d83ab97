// Sources: an operand as threads read it. CopyLoader, RegisterLoader and the mainloops without loaders take one.
#pragma once

#include <giz/tile/matrix.hpp>

#include <algorithm>

namespace giz::tiles {

class Source {
 public:
  virtual ~Source() = default;
  /// Those of what `load` gives.
  [[nodiscard]] virtual DType dtype() const = 0;
  [[nodiscard]] virtual Major major() const = 0;
  /// Called once for each piece of work. `row` may lie past the last.
  [[nodiscard]] virtual Row locate(const Value& batch, const Value& row) const = 0;
  /// Elements along the major axis, with zeros past the edges. Their number is a power of two that divides the place.
  [[nodiscard]] virtual Value load(const Row& row, const Value& k_index, int count) const = 0;

  /// `load` in two halves, for a mainloop that keeps what it has read in registers for a while.
  [[nodiscard]] virtual std::vector<Value> fetch(const Row& row, const Value& k_index, int count) const {
    return {load(row, k_index, count)};
  }
  [[nodiscard]] virtual Value decode(List<Value> fetched, const Value& /*k_index*/, int /*count*/) const {
    return fetched[0];
  }
  /// The most elements that one access gives.
  [[nodiscard]] virtual int aligned_run() const { return static_cast<int>(widest_alignment / size_of(dtype())); }
};

/// A source whose elements lie in a buffer as they are, and so can be copied. Gathered rows are one.
class AddressedSource : public Source {
 public:
  /// Where a run along the major axis starts, and whether it exists: one boolean, or one for each element if the run
  /// is longer than `aligned_run`.
  struct Address {
    Value index, exists;
  };
  [[nodiscard]] virtual Address address(const Row& row, const Value& k_index, int count) const = 0;

  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] int aligned_run() const final;
  [[nodiscard]] DType dtype() const final { return memory_.dtype(); }
  [[nodiscard]] Major major() const final { return major_; }
  [[nodiscard]] Value load(const Row& row, const Value& k_index, int count) const final;

 protected:
  /// `alignment` is as for a Matrix.
  explicit AddressedSource(Memory memory, Major major = Major::k, int alignment = widest_alignment);

 private:
  Memory memory_;
  Major major_;
  int alignment_;
};

/// A Matrix as a source.
class DenseSource final : public AddressedSource {
 public:
  DenseSource(Builder& k, Matrix matrix);

  [[nodiscard]] const Matrix& matrix() const { return matrix_; }
  [[nodiscard]] Row locate(const Value& batch, const Value& row) const override { return matrix_.locate(batch, row); }
  [[nodiscard]] Address address(const Row& row, const Value& k_index, int count) const override;

 private:
  Builder& k_;
  Matrix matrix_;
};

/// Another source's elements, each rounded to a dtype.
class ConvertedSource final : public Source {
 public:
  ConvertedSource(DenseSource stored, DType dtype) : stored_(std::move(stored)), dtype_(dtype) {}

  [[nodiscard]] DType dtype() const override { return dtype_; }
  [[nodiscard]] Major major() const override { return stored_.major(); }
  [[nodiscard]] int aligned_run() const override { return std::min(stored_.aligned_run(), Source::aligned_run()); }
  [[nodiscard]] Row locate(const Value& batch, const Value& row) const override { return stored_.locate(batch, row); }
  [[nodiscard]] Value load(const Row& row, const Value& k_index, int count) const override {
    return cast(stored_.load(row, k_index, count), dtype_);
  }
  [[nodiscard]] std::vector<Value> fetch(const Row& row, const Value& k_index, int count) const override {
    return stored_.fetch(row, k_index, count);
  }
  [[nodiscard]] Value decode(List<Value> fetched, const Value& /*k_index*/, int /*count*/) const override {
    return cast(fetched[0], dtype_);
  }

 private:
  DenseSource stored_;
  DType dtype_;
};

}  // namespace giz::tiles

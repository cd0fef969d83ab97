// Buffers and workgroup memory, as a kernel sees them.
#pragma once

#include <giz/kernel/value.hpp>
#include <giz/memory_order.hpp>

namespace giz {

/// What is known of the address of a vector in memory.
enum class Alignment : std::uint8_t {
  vector,   ///< A multiple of the vector's size, or of 16 bytes if that is less. The length is a power of two.
  element,  ///< Nothing. A GPU then moves the elements one by one.
};

/// Spreads the rows of a tile over the banks of workgroup memory. The number is a row's size. No result depends on it.
enum class Swizzle : std::uint8_t { none = 0, bytes32 = 32, bytes64 = 64, bytes128 = 128 };

/// How near a prefetch brings memory. A processor has room for more requests to its second cache. A GPU uses that one.
enum class CacheLevel : std::uint8_t { first, second };

class Element;

/// A buffer parameter (global memory), or a piece of workgroup memory (shared memory, LDS, threadgroup memory). An
/// index is i32, u32 or i64 and counts elements; only the check device tests that it lies inside.
class Memory {
 public:
  Memory() = default;
  /// That of its elements.
  [[nodiscard]] DType dtype() const;

  /// One element, as it is at this point.
  [[nodiscard]] Value load(Operand index) const;
  /// A masked load: where `when` is false it touches nothing, and gives `otherwise`.
  [[nodiscard]] Value load(Operand index, Operand when, Operand otherwise) const;
  /// Stores one element, or a vector with Alignment::vector.
  void store(Operand index, Operand value) const;
  /// `a[i]` is `load(i)`, and `a[i] = x` is `store(i, x)`.
  [[nodiscard]] Element operator[](Operand index) const;

  // Consecutive elements. `when` is one boolean for them all, or a vector with one for each.
  [[nodiscard]] Value load_vector(Operand index, int elements, Alignment alignment = Alignment::vector) const;
  [[nodiscard]] Value load_vector(Operand index, int elements, Operand when, Operand otherwise,
                                  Alignment alignment = Alignment::vector) const;
  void store_vector(Operand index, Operand value, Alignment alignment = Alignment::vector) const;
  void store_vector(Operand index, Operand value, Operand when, Alignment alignment = Alignment::vector) const;

  /// A hint that the element will be read soon. The index may lie outside the memory.
  void prefetch(Operand index, CacheLevel level = CacheLevel::first) const;

  // Each gives the old value. They take i32, u32, f32 and f64, and atomic_add also i64 and u64. As in `min` and `max`,
  // NaN wins and -0 is below +0. Any order but `relaxed` is for i32 or u32 in a buffer, and needs
  // Target::has_ordered_atomics. A compare_exchange compares bits, and one that fails releases nothing.
  Value atomic_add(Operand index, Operand value, MemoryOrder order = MemoryOrder::relaxed) const;
  Value atomic_min(Operand index, Operand value, MemoryOrder order = MemoryOrder::relaxed) const;
  Value atomic_max(Operand index, Operand value, MemoryOrder order = MemoryOrder::relaxed) const;
  Value atomic_exchange(Operand index, Operand value, MemoryOrder order = MemoryOrder::relaxed) const;
  Value compare_exchange(Operand index, Operand expected, Operand desired,
                         MemoryOrder order = MemoryOrder::relaxed) const;

  /// False for an empty handle.
  explicit operator bool() const { return handle_.writer != nullptr; }

 private:
  friend detail::Access;
  detail::Handle handle_;
  DType dtype_ = DType::u8;  // As declared: the program holds booleans as u8.
};

/// What `a[i]` gives: the element's value at that point. Assigning to `a[i]` itself stores, and loads nothing. One that
/// has a name, as in `auto x = a[i]`, cannot be assigned to: declare it as a Value.
class Element : public Value {
 public:
  Element(const Element&) = default;
  Element(Element&&) = default;
  ~Element() = default;

  // NOLINTBEGIN(misc-unconventional-assign-operator): they store, and leave nothing to assign to.
  void operator=(Operand value) &&;
  void operator=(const Element& other) && { std::move(*this) = Operand(other); }
  // NOLINTEND(misc-unconventional-assign-operator)
  // A load and then a store, which other threads can come between.
  void operator+=(Operand value) &&;
  void operator-=(Operand value) &&;
  void operator*=(Operand value) &&;
  void operator/=(Operand value) &&;

 private:
  friend Memory;
  Element(Value loaded, Memory memory, Operand index, std::uint32_t load)
      : Value(std::move(loaded)), memory_(std::move(memory)), index_(std::move(index)), load_(load) {}
  void update(Value (*combine)(Operand, Operand), const Operand& value) const;

  Memory memory_;
  Operand index_;
  std::uint32_t load_;  // The instruction.
};

}  // namespace giz

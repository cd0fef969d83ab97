// A read-only argument list.
#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <ranges>

namespace giz {

/// Takes `{a, b}`, a vector, an array or a span. It owns nothing: use it for parameters, and never store it.
template <class T>
class List {
 public:
  List() = default;
  List(std::initializer_list<T> items) : List(items.begin(), items.end(), Bounds{}) {}
  template <std::ranges::contiguous_range R>
    requires std::same_as<std::ranges::range_value_t<R>, T>
  List(const R& items) : data_(std::ranges::data(items)), size_(std::ranges::size(items)) {}

  // As std::span's.
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  [[nodiscard]] const T& operator[](std::size_t at) const { return data_[at]; }

 private:
  struct Bounds {};
  List(const T* first, const T* last, Bounds) : data_(first), size_(static_cast<std::size_t>(last - first)) {}

  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace giz

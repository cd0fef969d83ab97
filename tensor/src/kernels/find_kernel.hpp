// Finding an operation's kernel without making any text.
#pragma once

#include <concepts>
#include <map>
#include <mutex>
#include <string>

#include "core/src/library.hpp"

namespace giz::tensor {

/// A small struct that holds all that a kernel's code depends on, but for the Target. Sizes do not belong in it.
///
///     struct SoftmaxKernel {
///       DType dtype;
///       int threads;
///       auto operator<=>(const SoftmaxKernel&) const = default;
///       std::string key() const;  // Starts with "giz.", and differs whenever a field does.
///       Program build(const Target&) const;
///     };
template <class T>
concept KernelSpec = std::totally_ordered<T> && requires(const T& spec, const Target& target) {
  { spec.key() } -> std::same_as<std::string>;
  { spec.build(target) } -> std::same_as<Program>;
};

/// The device's one result of `make()` for `key`, an ordered struct. It lasts as long as the device, and so must hold
/// no Gpu, Buffer or Array. `make` runs under no lock; if threads race, all get the first result.
template <class Key, class F>
[[nodiscard]] const auto& once_for_device(const Gpu& gpu, const Key& key, F make) {
  struct Table : library::State {
    std::mutex mutex;
    std::map<Key, decltype(make())> results;
  };
  Table& table = library::state<Table>(gpu);
  std::unique_lock lock(table.mutex);
  if (const auto found = table.results.find(key); found != table.results.end()) return found->second;
  lock.unlock();
  auto result = make();
  lock.lock();
  return table.results.try_emplace(key, std::move(result)).first->second;
}

/// `key` and `build` are called only the first time that the device meets `spec`.
template <KernelSpec Spec>
[[nodiscard]] const Kernel& find_kernel(const Gpu& gpu, const Spec& spec) {
  return once_for_device(gpu, spec,
                         [&] { return library::compile(gpu, spec.key(), [&] { return spec.build(gpu.target()); }); });
}

}  // namespace giz::tensor

// Finding an operation's kernel without making any text.
#pragma once

#include <giz/gpu.hpp>

#include <concepts>
#include <map>
#include <mutex>
#include <string>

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

/// `spec.key()`, made once for each value and kept for good. Any ordered struct with key() will do: a tuning's too.
template <class Spec>
[[nodiscard]] std::string_view key_of(const Spec& spec) {
  struct Table {
    std::mutex mutex;
    std::map<Spec, std::string> keys;
  };
  static Table& table = *new Table;  // Never destroyed: arrays may be used by the destructors of globals.
  const std::lock_guard lock(table.mutex);
  auto found = table.keys.find(spec);
  if (found == table.keys.end()) found = table.keys.emplace(spec, spec.key()).first;
  return found->second;
}

/// The device keeps the kernel. A table of kernels here would keep every device open.
template <KernelSpec Spec>
[[nodiscard]] Kernel find_kernel(const Gpu& gpu, const Spec& spec) {
  return gpu.compile(key_of(spec), [&] { return spec.build(gpu.target()); });
}

}  // namespace giz::tensor

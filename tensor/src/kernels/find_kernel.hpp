// Finding an operation's kernel without making any text.
#pragma once

#include <concepts>
#include <map>
#include <mutex>
#include <string>

#include "core/src/library.hpp"
#include "tensor/src/kernels/parameter_list.hpp"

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

/// What `make()` gives for `key`, an ordered struct, as remembered for the device. It must hold no Gpu, Buffer or
/// Array. `make` runs under no lock. A table that has grown large starts afresh, so it may run again for the same key.
template <class Key, class F>
[[nodiscard]] auto remembered_for_device(const Gpu& gpu, const Key& key, F make) {
  constexpr std::size_t most_results = 2048;
  using Results = std::map<Key, decltype(make())>;
  struct Table : library::State {
    std::mutex mutex;
    Results results;
  };
  Table& table = library::state<Table>(gpu);
  Results forgotten;  // A kernel is let go under no lock.
  std::unique_lock lock(table.mutex);
  if (const auto found = table.results.find(key); found != table.results.end()) return found->second;
  lock.unlock();
  auto result = make();
  lock.lock();
  if (table.results.size() >= most_results) forgotten.swap(table.results);
  table.results.try_emplace(key, result);
  lock.unlock();
  return result;
}

/// `key` and `build` are not called for a `spec` that the device has met lately.
template <KernelSpec Spec>
[[nodiscard]] Kernel find_kernel(const Gpu& gpu, const Spec& spec) {
  return remembered_for_device(
      gpu, spec, [&] { return library::compile(gpu, spec.key(), [&] { return spec.build(gpu.target()); }); });
}

/// Runs the kernel of a spec whose `build` also takes a ParameterList<Call>, and which has a number of `threads`.
template <class Spec, class Call>
void run_with_parameters(const Gpu& gpu, const Spec& spec, std::int64_t blocks, const Call& call) {
  const auto [kernel, list] = remembered_for_device(gpu, spec, [&] {
    const auto declared = std::make_shared<ParameterList<Call>>();
    Program program = spec.build(gpu.target(), *declared);
    return std::pair(library::compile(gpu, spec.key(), [&] { return std::move(program); }), declared);
  });
  const Arguments arguments = list->arguments_for(call);
  gpu.run(kernel, blocks, spec.threads, arguments.buffers, arguments.scalars);
}

}  // namespace giz::tensor

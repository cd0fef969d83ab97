// Several processes, each with its own device, that work on one problem.
#pragma once

#include <giz/array/array.hpp>

#include <cstdint>
#include <memory>

namespace giz {

namespace core {
class Ranks;
}

/// How `all_reduce` and `reduce_scatter` combine elements. The sum of booleans is their `max`.
enum class Reduce : std::uint8_t { sum, max, min };

/// How a group is joined.
struct Joining {
  /// A rank that does not come, or a collective that does not end, within this time is an error.
  double timeout_seconds = 300;
};

/// A shared handle to the processes (ranks) that `mpirun`, `srun` or `torchrun` started. All make the same calls in the
/// same order, with the same shapes and dtypes. Collectives run in the thread's queue, and can be recorded.
class Group {
 public:
  Group() = default;

  /// Waits for the other ranks. With no launcher, it is a group of one.
  [[nodiscard]] static Group join(const Gpu& gpu, const Joining& joining = {});

  /// From 0 up to `size`.
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// The ranks' arrays, combined element by element.
  [[nodiscard]] Array all_reduce(const Array& x, Reduce reduce = Reduce::sum) const;
  /// The ranks' arrays, joined along axis 0. Arrays of rank 0 give a vector.
  [[nodiscard]] Array all_gather(const Array& x) const;
  /// This rank's part of what `all_reduce` would give. `size` must divide axis 0.
  [[nodiscard]] Array reduce_scatter(const Array& x, Reduce reduce = Reduce::sum) const;
  /// This rank's part of each rank's array, joined along axis 0, which `size` must divide.
  [[nodiscard]] Array all_to_all(const Array& x) const;
  /// The root's array. The others' give only the shape and the dtype.
  [[nodiscard]] Array broadcast(const Array& x, int root) const;
  /// It may wait for the `receive`, so two ranks that swap arrays take turns.
  void send(const Array& x, int to) const;
  [[nodiscard]] Array receive(DType dtype, Shape shape, int from) const;
  /// Later work starts when every rank's queue has come here. Outside a recording, the host waits for that too.
  void barrier() const;

  /// False for an empty handle.
  explicit operator bool() const { return ranks_ != nullptr; }

 private:
  std::shared_ptr<core::Ranks> ranks_;
};

}  // namespace giz

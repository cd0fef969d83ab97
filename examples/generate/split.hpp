// One model on several ranks. Each has some heads and some of the feed-forward of every layer, and all of the rest.
#pragma once

#include <giz/array.hpp>

#include "examples/common/weights.hpp"
#include "examples/generate/model/decoder_config.hpp"

namespace examples {

/// What a rank has of each layer.
struct Share {
  Extent heads, key_heads, inner_width;
};

/// For a process that is alone, no method runs anything on the device.
class Split {
 public:
  /// Alone, whatever started the process.
  Split() = default;
  /// Among the ranks that a launcher started, for which it waits.
  explicit Split(giz::Gpu gpu) : gpu_(std::move(gpu)), group_(giz::Group::join(gpu_)) {}

  [[nodiscard]] bool is_alone() const { return ranks() == 1; }
  [[nodiscard]] bool is_first() const { return rank() == 0; }
  /// The bytes that this rank may still take. The ranks of a host have a GPU each, but one main memory.
  [[nodiscard]] std::int64_t room(const giz::Gpu& gpu) const {
    return gpu.room() / (gpu.target().is_processor() ? ranks() : 1);
  }
  /// It refuses if any rank would get nothing.
  [[nodiscard]] Share share_of(const DecoderConfig& config) const;

  // All ranks call these in the same order.
  [[nodiscard]] giz::Array sum(const giz::Array& part) const;
  /// Ranks may tune their kernels differently, and so round differently. What decides anything must be the first's.
  [[nodiscard]] giz::Array of_first(const giz::Array& x) const { return is_alone() ? x : group_.broadcast(x, 0); }
  [[nodiscard]] std::int32_t least(std::int32_t number) const;

 private:
  [[nodiscard]] std::int64_t rank() const { return group_ ? group_.rank() : 0; }
  [[nodiscard]] std::int64_t ranks() const { return group_ ? group_.size() : 1; }

  giz::Gpu gpu_;
  giz::Group group_;
};

}  // namespace examples

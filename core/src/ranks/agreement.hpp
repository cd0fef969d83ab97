// Finding out whether the ranks make the same calls.
#pragma once

#include <giz/plugin/collectives.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_set>

namespace giz::core {

[[nodiscard]] constexpr bool is_pairwise(plugin::Collective::Kind kind) {
  return kind == plugin::Collective::Kind::send || kind == plugin::Collective::Kind::receive;
}
/// The same on every host, which std::hash need not be.
[[nodiscard]] std::uint64_t folded_digest(std::uint64_t digest, std::uint64_t word);

/// One call of a Group's, as the user made it.
struct GroupCall {
  /// Such as "all_reduce".
  [[nodiscard]] const char* name() const;

  plugin::Collective::Kind kind = {};
  DType dtype = DType::u8;
  std::span<const std::int64_t> shape = {};
  plugin::Collective::Reduction reduction = {};
  int peer = 0;
  bool is_barrier = false;
};

/// What a rank tells the others of its call.
struct CallNote {
  static constexpr std::size_t most_axes = 13;

  CallNote() = default;
  explicit CallNote(const GroupCall& call);
  [[nodiscard]] bool is_pairwise() const { return core::is_pairwise(kind); }
  /// What follows them means nothing.
  [[nodiscard]] std::size_t used_bytes() const { return offsetof(CallNote, shape) + axes * sizeof shape[0]; }
  [[nodiscard]] const char* name() const;
  /// The same for calls that fit each other.
  [[nodiscard]] std::uint64_t signature() const;
  [[nodiscard]] bool fits(const CallNote& other) const;
  /// Such as "all_reduce (sum) of f32 [2, 3]".
  [[nodiscard]] std::string describe() const;

  /// Stands for all of the rank's earlier collectives.
  std::uint64_t history = 0;
  plugin::Collective::Kind kind = {};
  std::int32_t root = 0;
  std::uint16_t reduction = 0, dtype = 0;
  std::uint8_t axes = 0, is_barrier = 0;
  /// A kernel has failed, and the rank's data may depend on it.
  std::uint8_t has_fault = 0;
  /// The call goes into a recording, and so no data comes with its note.
  std::uint8_t is_only_recorded = 0;
  std::int64_t shape[most_axes] = {};
};
static_assert(sizeof(CallNote) == plugin::Communicator::note_bytes);

/// Comparing notes makes the host wait for the other ranks, so a call that repeats itself is left to the Audit.
/// Ranks that agree decide alike.
class CallHistory {
 public:
  /// Whether the call is new after the one before it.
  [[nodiscard]] bool is_due(std::uint64_t signature) const;
  void add(std::uint64_t signature, bool was_compared);
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  std::unordered_set<std::uint64_t> compared_;
  std::uint64_t last_ = 0, digest_ = 0;
};

}  // namespace giz::core

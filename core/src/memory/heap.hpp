// Dividing the driver's allocations into blocks: best fit, with split and merge.
#pragma once

#include <list>
#include <memory>

#include "core/src/memory/block.hpp"
#include "core/src/queue/timeline.hpp"

namespace giz::core {

/// Requests up to this size have segments of their own, so that none of them holds on to a large one.
inline constexpr std::int64_t largest_small_block = 1 << 20;

/// One allocation of the driver's.
struct Segment {
  Owned<plugin::Buffer> allocation = {};
  std::int64_t bytes = 0;
  std::uint64_t address = 0;
  bool is_small = false;
  /// It belongs to this point's stream, whose work may reuse its blocks at once. Others get them only after the point.
  Point last_use = {};
  /// Its one block while all of it is idle, and a number that orders such segments by age.
  Block* idle_block = nullptr;
  std::uint64_t idle_since = 0;
};
using Segments = std::list<Segment>;

/// It calls no driver and takes no lock. Sizes are multiples of the block alignment.
class Heap {
 public:
  enum class Fit {
    good,  ///< Leaves a block alone that is far too large.
    any,
  };

  /// Where blocks are not split, each has a segment to itself.
  explicit Heap(bool splits);
  ~Heap();

  /// Null if no idle block fits. Only Fit::any looks at other streams' too.
  [[nodiscard]] Block* take(int stream, std::int64_t bytes, Fit fit);
  [[nodiscard]] bool can_take_any(std::int64_t bytes) const;
  /// Gives the stream a wholly idle segment of another's that fits, and whose last use `has_passed`.
  void take_over(int stream, std::int64_t bytes, const std::function<bool(Point)>& has_passed);
  /// Adds the one segment in the list, and takes its first bytes.
  [[nodiscard]] Block& take_new(Segments segment, std::int64_t bytes);
  /// Cuts a taken block down to `bytes`, and gives the rest as a taken block.
  [[nodiscard]] Block& split(Block& block, std::int64_t bytes);
  /// `last_use` is on the stream of its segment.
  void give_back(Block& block, Ticket last_use) noexcept;

  // Idle blocks that are set aside for one user. They are split and merged among themselves, and count as taken.
  [[nodiscard]] static IdleBlocks& part_for(IdleByStream& reserve, int stream);
  [[nodiscard]] Block* take(IdleBlocks& reserve, std::int64_t bytes, Fit fit);
  void set_aside(IdleBlocks& reserve, Block& block) noexcept { static_cast<void>(make_idle(reserve, block)); }
  void give_back(IdleBlocks& reserve, Ticket last_use) noexcept;

  /// Of the segments that are wholly idle.
  [[nodiscard]] std::int64_t idle_bytes() const { return idle_bytes_; }
  /// Oldest first.
  [[nodiscard]] std::vector<Segments::iterator> idle_segments();
  void move_out(Segments::iterator idle_segment, Segments& to) noexcept;

 private:
  friend IdleBlocks;
  struct Piece;
  struct Pieces;

  [[nodiscard]] IdleBlocks& common_for(int stream);
  [[nodiscard]] std::int64_t most_for(const IdleBlocks& idle, std::int64_t bytes) const;
  [[nodiscard]] Piece* find(IdleBlocks& idle, std::int64_t bytes, Fit fit) const;
  /// Gives it as merged with its neighbours.
  [[nodiscard]] Piece& make_idle(IdleBlocks& idle, Block& block) noexcept;
  [[nodiscard]] Piece& cut_front(Piece& piece, std::int64_t bytes);
  static void resize_idle(Piece& piece, Range range) noexcept;
  void unlink(Piece& piece) noexcept;

  bool splits_;
  std::unique_ptr<Pieces> pieces_;
  IdleByStream idle_;
  Segments segments_;
  std::int64_t idle_bytes_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace giz::core

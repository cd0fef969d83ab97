#include "core/src/memory/heap.hpp"

#include <boost/intrusive/set.hpp>

#include <algorithm>
#include <deque>

namespace giz::core {
namespace {

namespace intrusive = boost::intrusive;

using Hook = intrusive::set_base_hook<intrusive::link_mode<intrusive::normal_link>>;
/// The lowest address wins among blocks of one size, which keeps live blocks together.
using Order = std::pair<std::int64_t, std::uint64_t>;

/// A block up to this size may be split for any request, and a larger one for an eighth of it.
constexpr std::int64_t freely_split_bytes = 16 << 20, most_split_ratio = 8;

}  // namespace

/// A block, with its neighbours in the segment. Two that are idle in one place never lie side by side.
struct Heap::Piece : Block, Hook {
  Piece *before = nullptr, *after = nullptr;
  /// Null while it is taken.
  IdleBlocks* idle_in = nullptr;

  [[nodiscard]] Order order() const { return {place.bytes(), place.address}; }
};

struct IdleBlocks {
  struct OrderOf {
    using type = Order;
    Order operator()(const Heap::Piece& piece) const { return piece.order(); }
  };
  using Index =
      intrusive::multiset<Heap::Piece, intrusive::key_of_value<OrderOf>, intrusive::constant_time_size<false>>;

  [[nodiscard]] Index& index_for(const Block& block) { return block.segment->is_small ? small : large; }
  void remove(Heap::Piece& piece) {
    index_for(piece).erase(Index::s_iterator_to(piece));
    piece.idle_in = nullptr;
  }

  Index small, large;
  bool is_reserve = true;
};

/// Records are reused, so that a request allocates nothing on the host.
struct Heap::Pieces {
  [[nodiscard]] Piece& make() { return unused == nullptr ? all.emplace_back() : *std::exchange(unused, unused->after); }
  void discard(Piece& piece) { piece.after = std::exchange(unused, &piece); }

  std::deque<Piece> all;
  Piece* unused = nullptr;
};

Heap::Heap(bool splits) : splits_(splits), pieces_(std::make_unique<Pieces>()) {}
Heap::~Heap() = default;

IdleBlocks& Heap::part_for(IdleByStream& reserve, int stream) {
  while (std::ssize(reserve) <= stream) reserve.push_back(std::make_shared<IdleBlocks>());
  return *reserve[static_cast<std::size_t>(stream)];
}

IdleBlocks& Heap::common_for(int stream) {
  while (std::ssize(idle_) <= stream) part_for(idle_, static_cast<int>(idle_.size())).is_reserve = false;
  return *idle_[static_cast<std::size_t>(stream)];
}

std::int64_t Heap::most_for(const IdleBlocks& idle, std::int64_t bytes) const {
  if (splits_) return std::max(freely_split_bytes, bytes * most_split_ratio);
  return idle.is_reserve ? 4 * bytes : bytes + bytes / 2;  // A reserve cannot give the driver what it leaves alone.
}

Heap::Piece* Heap::find(IdleBlocks& idle, std::int64_t bytes, Fit fit) const {
  const auto smallest_in = [&](IdleBlocks::Index& index) {
    const auto found = index.lower_bound(Order{bytes, 0});
    return found == index.end() ? nullptr : &*found;
  };
  const bool is_small = bytes <= largest_small_block;
  Piece* const piece = smallest_in(is_small ? idle.small : idle.large);
  if (fit == Fit::any) return piece != nullptr ? piece : smallest_in(is_small ? idle.large : idle.small);
  return piece != nullptr && piece->place.bytes() <= most_for(idle, bytes) ? piece : nullptr;
}

bool Heap::can_take_any(std::int64_t bytes) const {
  return std::ranges::any_of(idle_, [&](const auto& idle) { return find(*idle, bytes, Fit::any) != nullptr; });
}

Block* Heap::take(int stream, std::int64_t bytes, Fit fit) {
  Block* block = take(common_for(stream), bytes, fit);
  for (std::size_t other = 0; block == nullptr && fit == Fit::any && other < idle_.size(); ++other)
    block = take(*idle_[other], bytes, fit);
  return block;
}

void Heap::take_over(int stream, std::int64_t bytes, const std::function<bool(Point)>& has_passed) {
  IdleBlocks& idle = common_for(stream);
  Segment* best = nullptr;
  for (Segment& segment : segments_) {
    const bool fits = segment.is_small == (bytes <= largest_small_block) && segment.bytes >= bytes &&
                      segment.bytes <= (best != nullptr ? best->bytes : most_for(idle, bytes));
    if (fits && segment.idle_block != nullptr && segment.last_use.stream != stream && has_passed(segment.last_use))
      best = &segment;
  }
  if (best == nullptr) return;
  auto& piece = static_cast<Piece&>(*best->idle_block);
  piece.idle_in->remove(piece);
  best->last_use = {stream, 0};
  static_cast<void>(make_idle(idle, piece));
}

Block* Heap::take(IdleBlocks& reserve, std::int64_t bytes, Fit fit) {
  Piece* piece = find(reserve, bytes, fit);
  if (piece == nullptr) return nullptr;
  Segment& segment = *piece->segment;
  if (splits_ && piece->place.bytes() > bytes) {
    Piece& rest = *std::exchange(piece, &cut_front(*piece, bytes));
    resize_idle(rest, {piece->place.range().end, rest.place.range().end});
  } else {
    reserve.remove(*piece);
  }
  if (std::exchange(segment.idle_block, nullptr) != nullptr) idle_bytes_ -= segment.bytes;
  return piece;
}

Block& Heap::take_new(Segments segment, std::int64_t bytes) {
  Segment& added = segment.front();
  static_cast<void>(common_for(added.last_use.stream));
  Piece& piece = pieces_->make();
  piece.place = {{added.allocation.get(), 0, added.bytes}, added.address};
  piece.segment = &added;
  piece.before = piece.after = nullptr;
  piece.idle_in = nullptr;
  if (splits_ && added.bytes > bytes) give_back(split(piece, bytes), 0);
  segments_.splice(segments_.end(), segment);
  return piece;
}

/// A new, taken piece for the first bytes of `piece`, which the caller then shrinks.
Heap::Piece& Heap::cut_front(Piece& piece, std::int64_t bytes) {
  Piece& front = pieces_->make();
  front.place = piece.place.part(0, bytes);
  front.segment = piece.segment;
  front.idle_in = nullptr;
  front.before = std::exchange(piece.before, &front);
  front.after = &piece;
  if (front.before != nullptr) front.before->after = &front;
  return front;
}

Block& Heap::split(Block& block, std::int64_t bytes) {
  auto& piece = static_cast<Piece&>(block);
  Piece& rest = pieces_->make();
  rest.place = piece.place.part(bytes, piece.place.bytes() - bytes);
  rest.segment = piece.segment;
  rest.idle_in = nullptr;
  rest.before = &piece;
  rest.after = std::exchange(piece.after, &rest);
  if (rest.after != nullptr) rest.after->before = &rest;
  piece.place.region.bytes = bytes;
  return rest;
}

/// Most changes leave a piece between the same two others, and the tree then needs no work.
void Heap::resize_idle(Piece& piece, Range range) noexcept {
  IdleBlocks::Index& index = piece.idle_in->index_for(piece);
  const auto at = IdleBlocks::Index::s_iterator_to(piece);
  const auto bytes = static_cast<std::int64_t>(range.end - range.begin);
  const bool grows = bytes > piece.place.bytes();
  // Field by field: copying a whole Place that was just put together stalls the processor.
  piece.place.region.offset += static_cast<std::int64_t>(range.begin - piece.place.address);
  piece.place.region.bytes = bytes;
  piece.place.address = range.begin;
  const bool stays = grows ? std::next(at) == index.end() || piece.order() < std::next(at)->order()
                           : at == index.begin() || std::prev(at)->order() < piece.order();
  if (stays) return;
  index.erase(at);
  index.insert(piece);
}

void Heap::unlink(Piece& piece) noexcept {
  if (piece.idle_in != nullptr) piece.idle_in->remove(piece);
  if (piece.before != nullptr) piece.before->after = piece.after;
  if (piece.after != nullptr) piece.after->before = piece.before;
  pieces_->discard(piece);
}

Heap::Piece& Heap::make_idle(IdleBlocks& idle, Block& block) noexcept {
  auto& piece = static_cast<Piece&>(block);
  Piece* const before = piece.before != nullptr && piece.before->idle_in == &idle ? piece.before : nullptr;
  Piece* const after = piece.after != nullptr && piece.after->idle_in == &idle ? piece.after : nullptr;
  if (before == nullptr && after == nullptr) {
    piece.idle_in = &idle;
    idle.index_for(piece).insert(piece);
    return piece;
  }
  const Range range = {(before != nullptr ? *before : piece).place.address,
                       (after != nullptr ? *after : piece).place.range().end};
  unlink(piece);
  if (before != nullptr && after != nullptr) unlink(*before);
  Piece& merged = after != nullptr ? *after : *before;
  resize_idle(merged, range);
  return merged;
}

void Heap::give_back(Block& block, Ticket last_use) noexcept {
  Segment& segment = *block.segment;
  Piece& piece = make_idle(*idle_[static_cast<std::size_t>(segment.last_use.stream)], block);
  segment.last_use.ticket = std::max(segment.last_use.ticket, last_use);
  if (piece.place.bytes() < segment.bytes) return;
  segment.idle_block = &piece;
  segment.idle_since = ++clock_;
  idle_bytes_ += segment.bytes;
}

void Heap::give_back(IdleBlocks& reserve, Ticket last_use) noexcept {
  for (IdleBlocks::Index* const index : {&reserve.small, &reserve.large}) {
    while (!index->empty()) {
      Piece& piece = *index->begin();
      reserve.remove(piece);
      give_back(piece, last_use);
    }
  }
}

std::vector<Segments::iterator> Heap::idle_segments() {
  std::vector<Segments::iterator> idle;
  for (auto segment = segments_.begin(); segment != segments_.end(); ++segment)
    if (segment->idle_block != nullptr) idle.push_back(segment);
  std::ranges::sort(idle, {}, &Segment::idle_since);
  return idle;
}

void Heap::move_out(Segments::iterator idle_segment, Segments& to) noexcept {
  unlink(*static_cast<Piece*>(std::exchange(idle_segment->idle_block, nullptr)));
  idle_bytes_ -= idle_segment->bytes;
  to.splice(to.end(), segments_, idle_segment);
}

}  // namespace giz::core

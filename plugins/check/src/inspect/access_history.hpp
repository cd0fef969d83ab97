// Shadow memory: for each byte, the accesses that a later one could race with.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "plugins/check/src/address_range.hpp"
#include "plugins/check/src/inspect/ordering.hpp"

namespace giz::check {

/// The largest cluster whose threads the history tells apart.
inline constexpr int most_marked_threads = 1 << 16;

enum class Use : std::uint8_t { read = 1, write = 2, atomic = 4 };

/// An access, without its place.
struct Event {
  ir::Id instruction = 0;
  Use use = Use::read;
  std::uint32_t cluster = 0;
  /// Numbered through the cluster.
  int thread = 0;
  /// Who knows of this epoch comes after the access.
  Epoch epoch;
};

/// Whose knowledge counts when an access is compared with earlier ones.
struct Viewpoint {
  /// All of them must know of an earlier access.
  ir::ThreadRange threads;
  /// The access sees what threads stored only once they have published it.
  bool needs_publishing = false;
  /// The access is that of a tiled view to its buffer, which no atomic orders.
  bool bypasses_atomics = false;
};

struct Hazard {
  enum class Kind : std::uint8_t { race, unpublished };
  Kind kind;
  std::uint64_t address;
  Event earlier;
};

struct Findings {
  std::optional<Hazard> hazard;
  /// The first byte that was read and has no write in this history.
  std::optional<std::uint64_t> never_written;
};

/// Only pages that are touched take room, and a page has one cell for the largest unit, up to 16 bytes, that none of
/// its accesses has cut. A cell holds the last write, and a list of the reads and atomics since.
class AccessHistory {
 public:
  AccessHistory(const ir::Program& program, Ordering& ordering);

  /// Compares an access with the history, up to the first hazard, and enters it.
  [[nodiscard]] Findings record(AddressRange range, const Event& event, const Viewpoint& viewpoint);
  void clear();

 private:
  static constexpr std::uint64_t page_bytes = 4096;
  static constexpr int widest_cell_shift = 4;
  /// Lists of up to 2 to this power are not worth thinning.
  static constexpr std::uint8_t shortest_thinned_shift = 6;

  /// What the threads that run one instruction at one time have in common. The agent is counted from the thread's
  /// first.
  struct Stamp {
    ir::Id instruction = 0;
    std::uint32_t cluster = 0;
    Epoch epoch;
    Use use = Use::read;
  };
  /// An Event in six bytes. Stamp 0 means none.
  struct Mark {
    std::uint32_t stamp = 0;
    std::uint16_t thread = 0;
    bool operator==(const Mark&) const = default;
  };
  struct Link {
    Mark mark;
    std::uint32_t next = 0, length = 0;
  };
  struct Cell {
    std::uint32_t write_stamp = 0, list = 0;
    std::uint16_t write_thread = 0;
    std::uint8_t listed_uses = 0;
    /// The list is thinned when its length reaches 2 to this power.
    std::uint8_t thinning_shift = shortest_thinned_shift;
  };
  struct Page {
    int shift = widest_cell_shift;
    std::vector<Cell> cells;
  };
  /// The access that is being recorded.
  struct Visit {
    const Event& event;
    const Viewpoint& viewpoint;
    Mark mark;
  };

  [[nodiscard]] Mark mark_of(const Event& event);
  [[nodiscard]] Event event_of(Mark mark) const;
  [[nodiscard]] Page& page_at(std::uint64_t number, int shift);
  void refine(Page& page, int shift);

  [[nodiscard]] bool precedes(const Event& earlier, const Viewpoint& viewpoint);
  [[nodiscard]] bool is_published(const Event& write, const Viewpoint& viewpoint) const;
  [[nodiscard]] bool is_superseded(const Event& earlier, const Visit& visit) const;
  [[nodiscard]] std::optional<Hazard> compare(Mark mark, std::uint64_t address, const Visit& visit);
  [[nodiscard]] std::optional<Hazard> compare_list(const Cell& cell, std::uint64_t address, const Visit& visit);

  void enter(Cell& cell, const Visit& visit);
  void thin(Cell& cell, const Visit& visit);
  [[nodiscard]] std::uint32_t link(Mark mark, std::uint32_t next);
  [[nodiscard]] std::uint32_t list_of(const std::vector<Mark>& newest_first);
  void free_list(std::uint32_t list);

  const ir::Program& program_;
  Ordering& ordering_;

  std::vector<Stamp> stamps_;
  std::vector<std::uint32_t> last_stamp_by_instruction_;
  std::vector<Link> links_;
  std::uint32_t free_links_ = 0;
  std::unordered_map<std::uint64_t, Page> pages_;
  std::uint64_t last_page_number_ = 0;
  Page* last_page_ = nullptr;
  /// Scratch for `thin`: the uses that each agent has in the list so far.
  std::vector<std::uint8_t> seen_uses_;
};

}  // namespace giz::check

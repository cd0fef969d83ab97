#include "plugins/check/src/inspect/access_history.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

namespace giz::check {
namespace {

std::uint8_t bit_of(Use use) { return static_cast<std::uint8_t>(use); }

}  // namespace

AccessHistory::AccessHistory(const ir::Program& program, Ordering& ordering)
    : program_(program),
      ordering_(ordering),
      stamps_(1),
      last_stamp_by_instruction_(program.instructions.size()),
      links_(1),
      seen_uses_(ordering.agents()) {}

void AccessHistory::clear() {
  if (stamps_.size() == 1) return;
  // The pages stay, since the next workgroup will use the same ones in the same way.
  for (auto& [number, page] : pages_) std::ranges::fill(page.cells, Cell{});
  stamps_.resize(1);
  std::ranges::fill(last_stamp_by_instruction_, 0);
  links_.resize(1);
  free_links_ = 0;
}

Findings AccessHistory::record(AddressRange range, const Event& event, const Viewpoint& viewpoint) {
  const Visit visit = {event, viewpoint, mark_of(event)};
  const int shift = std::countr_zero(range.begin | range.end | std::uint64_t{1} << widest_cell_shift);
  // Reads agree with reads, and atomics with atomics.
  const std::uint8_t conflicting_uses = event.use == Use::write ? 0xFF : ~bit_of(event.use);
  Findings findings;
  Mark cleared_write;
  for (std::uint64_t address = range.begin; address < range.end;) {
    Page& page = page_at(address / page_bytes, shift);
    Cell* cell = &page.cells[address % page_bytes >> page.shift];
    const std::uint64_t stop = std::min(range.end, (address / page_bytes + 1) * page_bytes);
    for (; address < stop; address += std::uint64_t{1} << page.shift, ++cell) {
      const Mark write = {cell->write_stamp, cell->write_thread};
      if (write.stamp == 0) {
        if (event.use != Use::write && !findings.never_written) findings.never_written = address;
      } else if (write != cleared_write) {
        findings.hazard = compare(write, address, visit);
        cleared_write = write;
      }
      if (!findings.hazard && (cell->listed_uses & conflicting_uses) != 0)
        findings.hazard = compare_list(*cell, address, visit);
      if (findings.hazard) return findings;
      enter(*cell, visit);
    }
  }
  return findings;
}

AccessHistory::Mark AccessHistory::mark_of(const Event& event) {
  const Epoch epoch = {event.epoch.agent - ordering_.thread(event.thread).first_agent, event.epoch.time};
  std::uint32_t& last = last_stamp_by_instruction_[event.instruction];
  const Stamp& stamp = stamps_[last];
  if (last == 0 || stamp.cluster != event.cluster || stamp.epoch.agent != epoch.agent ||
      stamp.epoch.time != epoch.time) {
    last = static_cast<std::uint32_t>(stamps_.size());
    stamps_.push_back({event.instruction, event.cluster, epoch, event.use});
  }
  return {last, static_cast<std::uint16_t>(event.thread)};
}

Event AccessHistory::event_of(Mark mark) const {
  const Stamp& stamp = stamps_[mark.stamp];
  const Epoch epoch = {stamp.epoch.agent + ordering_.thread(mark.thread).first_agent, stamp.epoch.time};
  return {stamp.instruction, stamp.use, stamp.cluster, mark.thread, epoch};
}

AccessHistory::Page& AccessHistory::page_at(std::uint64_t number, int shift) {
  if (last_page_ == nullptr || number != last_page_number_) {
    last_page_ = &pages_[number];
    last_page_number_ = number;
    if (last_page_->cells.empty()) *last_page_ = {shift, std::vector<Cell>(page_bytes >> shift)};
  }
  if (shift < last_page_->shift) refine(*last_page_, shift);
  return *last_page_;
}

void AccessHistory::refine(Page& page, int shift) {
  std::vector<Cell> cells;
  cells.reserve(page_bytes >> shift);
  std::vector<Mark> marks;
  for (Cell cell : page.cells) {
    marks.clear();
    for (std::uint32_t at = cell.list; at != 0; at = links_[at].next) marks.push_back(links_[at].mark);
    free_list(cell.list);
    for (int part = 0; part < 1 << (page.shift - shift); ++part) {
      cell.list = list_of(marks);
      cells.push_back(cell);
    }
  }
  page = {shift, std::move(cells)};
}

bool AccessHistory::precedes(const Event& earlier, const Viewpoint& viewpoint) {
  if (!viewpoint.bypasses_atomics) return ordering_.precedes(earlier.cluster, earlier.epoch, viewpoint.threads);
  return earlier.cluster == ordering_.cluster() && ordering_.known_to_all(viewpoint.threads, earlier.epoch);
}

bool AccessHistory::is_published(const Event& write, const Viewpoint& viewpoint) const {
  const ir::Op op = program_.instructions[write.instruction].op;
  if (op == ir::Op::tensor_load) return true;
  const Track track = op == ir::Op::copy_async ? Track::published_copies : Track::published;
  return ordering_.known_to_all(viewpoint.threads, {ordering_.thread(write.thread).agent(track), write.epoch.time});
}

/// Whether all that comes after the new access also comes after the earlier one, which can then be forgotten.
bool AccessHistory::is_superseded(const Event& earlier, const Visit& visit) const {
  const Event& event = visit.event;
  return earlier.use == event.use && earlier.cluster == event.cluster &&
         (earlier.epoch.agent == event.epoch.agent || ordering_.thread(event.thread).includes(earlier.epoch));
}

std::optional<Hazard> AccessHistory::compare(Mark mark, std::uint64_t address, const Visit& visit) {
  const Event earlier = event_of(mark);
  if (!precedes(earlier, visit.viewpoint)) return Hazard{Hazard::Kind::race, address, earlier};
  if (visit.viewpoint.needs_publishing && !is_published(earlier, visit.viewpoint))
    return Hazard{Hazard::Kind::unpublished, address, earlier};
  return std::nullopt;
}

std::optional<Hazard> AccessHistory::compare_list(const Cell& cell, std::uint64_t address, const Visit& visit) {
  for (std::uint32_t at = cell.list; at != 0; at = links_[at].next) {
    if (stamps_[links_[at].mark.stamp].use == visit.event.use) continue;
    if (std::optional<Hazard> hazard = compare(links_[at].mark, address, visit)) return hazard;
  }
  return std::nullopt;
}

void AccessHistory::enter(Cell& cell, const Visit& visit) {
  if (visit.event.use == Use::write) {
    free_list(cell.list);
    cell = {.write_stamp = visit.mark.stamp, .write_thread = visit.mark.thread};
    return;
  }
  if (cell.list != 0) {
    Mark& newest = links_[cell.list].mark;
    const Event earlier = event_of(newest);
    // Without releases nothing comes after an earlier cluster's access, which so races with all that this one would.
    if (earlier.use == visit.event.use && earlier.cluster != visit.event.cluster && !ordering_.releases().may_occur())
      return;
    if (is_superseded(earlier, visit)) {
      newest = visit.mark;
      return;
    }
    if (links_[cell.list].length >> cell.thinning_shift != 0) thin(cell, visit);
  }
  cell.list = link(visit.mark, cell.list);
  cell.listed_uses |= bit_of(visit.event.use);
}

/// Leaves each agent's newest access of each use. The list may then double before the next time, so the cost is
/// constant for each access.
void AccessHistory::thin(Cell& cell, const Visit& visit) {
  std::vector<Mark> kept;
  for (std::uint32_t at = cell.list; at != 0; at = links_[at].next) {
    const Event earlier = event_of(links_[at].mark);
    if (is_superseded(earlier, visit)) continue;
    if (earlier.cluster == visit.event.cluster) {
      std::uint8_t& seen = seen_uses_[earlier.epoch.agent];
      if ((seen & bit_of(earlier.use)) != 0) continue;
      seen |= bit_of(earlier.use);
    }
    kept.push_back(links_[at].mark);
  }
  for (const Mark mark : kept) seen_uses_[event_of(mark).epoch.agent] = 0;
  free_list(cell.list);
  cell.list = list_of(kept);
  cell.thinning_shift = std::max(shortest_thinned_shift, static_cast<std::uint8_t>(std::bit_width(kept.size()) + 1));
}

std::uint32_t AccessHistory::link(Mark mark, std::uint32_t next) {
  const Link made = {mark, next, links_[next].length + 1};
  if (free_links_ == 0) {
    links_.push_back(made);
    return static_cast<std::uint32_t>(links_.size() - 1);
  }
  const std::uint32_t at = std::exchange(free_links_, links_[free_links_].next);
  links_[at] = made;
  return at;
}

std::uint32_t AccessHistory::list_of(const std::vector<Mark>& newest_first) {
  std::uint32_t list = 0;
  for (const Mark mark : std::views::reverse(newest_first)) list = link(mark, list);
  return list;
}

void AccessHistory::free_list(std::uint32_t list) {
  while (list != 0) {
    const std::uint32_t next = std::exchange(links_[list].next, free_links_);
    free_links_ = std::exchange(list, next);
  }
}

}  // namespace giz::check

#include "plugins/check/src/inspect/written_bytes.hpp"

#include <algorithm>
#include <bit>

#include "codegen/src/support/integers.hpp"

namespace giz::check {
namespace {

constexpr std::uint64_t all_bits = ~std::uint64_t{0};

std::uint64_t next_multiple(std::uint64_t at, std::uint64_t unit) { return (at / unit + 1) * unit; }

/// The bits from `begin` to `end`, which lie in one word.
std::uint64_t mask_of(std::uint64_t begin, std::uint64_t end) { return all_bits >> (64 - (end - begin)) << begin % 64; }

}  // namespace

WrittenBytes::WrittenBytes(AddressRange extent)
    : extent_(extent), pages_(ceil_div(extent.end - extent.begin, page_bytes)) {}

void WrittenBytes::mark(AddressRange range, bool written) {
  range = range.shared_with(extent_);
  if (range.empty()) return;
  const std::uint64_t end = range.end - extent_.begin;
  for (std::uint64_t at = range.begin - extent_.begin, stop = 0; at < end; at = stop) {
    Page& page = pages_[at / page_bytes];
    const bool whole = at % page_bytes == 0 && end - at >= page_bytes;
    if (whole || (!page.bits && page.written == written)) {
      page = {nullptr, written};
      stop = next_multiple(at, page_bytes);
      continue;
    }
    if (!page.bits) {
      page.bits = std::make_unique<Bits>();
      if (page.written) page.bits->fill(all_bits);
    }
    stop = std::min(end, next_multiple(at, 64));
    std::uint64_t& word = (*page.bits)[at % page_bytes / 64];
    word = written ? word | mask_of(at, stop) : word & ~mask_of(at, stop);
  }
}

std::optional<std::uint64_t> WrittenBytes::first_unwritten(AddressRange range) const {
  range = range.shared_with(extent_);
  if (range.empty()) return std::nullopt;
  const std::uint64_t end = range.end - extent_.begin;
  for (std::uint64_t at = range.begin - extent_.begin, stop = 0; at < end; at = stop) {
    const Page& page = pages_[at / page_bytes];
    if (!page.bits) {
      if (!page.written) return extent_.begin + at;
      stop = next_multiple(at, page_bytes);
      continue;
    }
    stop = std::min(end, next_multiple(at, 64));
    if (const std::uint64_t missing = ~(*page.bits)[at % page_bytes / 64] & mask_of(at, stop))
      return extent_.begin + at / 64 * 64 + static_cast<unsigned>(std::countr_zero(missing));
  }
  return std::nullopt;
}

}  // namespace giz::check

// Reading files to the device, on several threads.
#include <algorithm>
#include <exception>
#include <thread>

#include "codegen/src/support/fail.hpp"
#include "core/src/memory/buffers.hpp"
#include "core/src/system/files.hpp"
#include "core/src/transfer/copies.hpp"

namespace giz {
namespace {

using core::Argument;
using core::Device;
using core::Place;
using core::Staging;
using detail::Handles;

/// One thread gets a few GB/s out of the page cache, and this many fill the bus.
constexpr std::int64_t most_readers = 8;

struct Piece {
  Place to;
  std::int64_t offset;
};

/// Before anything is written, so that a short file leaves the buffers as they were.
void require_in_file(int fd, std::optional<std::int64_t> file_size, std::int64_t offset, std::int64_t size) {
  if (offset > file_size.value_or(INT64_MAX) - size)
    throw_error(GpuError::Kind::file, "{} ends before the {} bytes from {} on: it has {}", core::name_of_file(fd), size,
                offset, file_size.value_or(0));
}

void add_pieces(std::vector<Piece>& pieces, const Place& to, std::int64_t offset) {
  for (std::int64_t at = 0; at < to.bytes(); at += Staging::chunk_bytes)
    pieces.push_back({to.part(at, std::min(Staging::chunk_bytes, to.bytes() - at)), offset + at});
}

bool targets_overlap(const std::vector<Piece>& pieces) {
  std::vector<core::Range> ranges;
  ranges.reserve(pieces.size());
  for (const Piece& piece : pieces) ranges.push_back(piece.to.range());
  std::ranges::sort(ranges, {}, &core::Range::begin);
  return std::ranges::adjacent_find(ranges, &core::Range::overlaps) != ranges.end();
}

void read_piece(Device& device, int fd, const Piece& piece) {
  auto fill = [&](std::span<std::byte> bytes) { core::read_exactly(fd, piece.offset, bytes); };
  plugin::Mapping* const mapping = device.backend.extensions().mapping;
  const plugin::Region& to = piece.to.region;
  if (std::byte* const mapped = mapping != nullptr ? mapping->host_address(*to.buffer) : nullptr) {
    fill({mapped + to.offset, static_cast<std::size_t>(to.bytes)});
  } else {
    write_staged(device, piece.to, detail::Callback<void(std::span<std::byte>)>::of(fill));
  }
}

/// The copies go on the device's own queue, which orders them with all other work.
void read_pieces(Device& device, int fd, const std::vector<Piece>& pieces) {
  if (device.backend.extensions().mapping != nullptr) device.finish();
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr first_error;
  const auto work = [&, mode = device.thread_mode()] {
    const core::ModeScope as_the_caller(device.backend, mode);
    try {
      for (std::size_t at = next++; at < pieces.size() && !failed; at = next++) read_piece(device, fd, pieces[at]);
    } catch (...) {
      if (!failed.exchange(true)) first_error = std::current_exception();
    }
  };

  std::int64_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.to.bytes();
  // Where reads overlap, the later one must win.
  const std::int64_t readers =
      targets_overlap(pieces)
          ? 1
          : std::min({most_readers, std::int64_t{core::usable_processors()}, bytes / Staging::chunk_bytes});
  std::vector<std::thread> helpers;
  helpers.reserve(most_readers);
  try {
    while (std::ssize(helpers) + 1 < readers) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  if (first_error) std::rethrow_exception(first_error);
  device.queue.relieve();
}

}  // namespace

Buffer Gpu::upload_file(int fd, std::int64_t offset, std::int64_t size) const {
  Device& device = Handles::usable(*this, "upload_file");
  Argument{"upload_file", "offset"}.require_not_negative(offset);
  Argument{"upload_file", "size"}.require_not_negative(size);
  require_in_file(fd, core::size_of_file(fd), offset, size);
  Buffer buffer = make_buffer(device, size, core::Purpose::upload);
  std::vector<Piece> pieces;
  add_pieces(pieces, Handles::place(buffer), offset);
  read_pieces(device, fd, pieces);
  return buffer;
}

void Gpu::read_files(int fd, List<FileRead> reads) const {
  Device& device = Handles::unrecorded(*this, "read_files");
  const std::optional<std::int64_t> file_size = core::size_of_file(fd);
  std::vector<Piece> pieces;
  for (std::int64_t position = 0; const FileRead& read : reads) {
    const Argument argument = {"read_files", "reads", position++};
    const Place whole = Handles::place(device, read.buffer, argument);
    argument.require_within(read.at, read.size, whole.bytes(), "bytes in its buffer");
    if (read.offset < 0) argument.refuse(formatted("has the offset {}, which cannot be negative", read.offset));
    require_in_file(fd, file_size, read.offset, read.size);
    add_pieces(pieces, whole.part(read.at, read.size), read.offset);
  }
  read_pieces(device, fd, pieces);
}

}  // namespace giz

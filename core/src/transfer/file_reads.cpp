// Reading files to the device, on several threads.
#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/memory/buffers.hpp"
#include "core/src/system/files.hpp"
#include "core/src/transfer/copies.hpp"
#include "core/src/transfer/pieces.hpp"

namespace giz {
namespace {

using core::Argument;
using core::Device;
using core::Place;
using core::Staging;
using detail::Handles;

struct Piece {
  core::Block* block;
  Place to;
  std::int64_t offset;
};

/// Before anything is written, so that a short file leaves the buffers as they were.
void require_in_file(NativeFile file, std::optional<std::int64_t> file_size, std::int64_t offset, std::int64_t size) {
  if (offset > file_size.value_or(INT64_MAX) - size)
    throw_error(GpuError::Kind::file, "{} ends before the {} bytes from {} on: it has {}", core::name_of_file(file),
                size, offset, file_size.value_or(0));
}

void add_pieces(std::vector<Piece>& pieces, core::Block& block, const Place& to, std::int64_t offset) {
  for (std::int64_t at = 0; at < to.bytes(); at += Staging::chunk_bytes)
    pieces.push_back({&block, to.part(at, std::min(Staging::chunk_bytes, to.bytes() - at)), offset + at});
}

bool targets_overlap(const std::vector<Piece>& pieces) {
  std::vector<core::Range> ranges;
  ranges.reserve(pieces.size());
  for (const Piece& piece : pieces) ranges.push_back(piece.to.range());
  std::ranges::sort(ranges, {}, &core::Range::begin);
  return std::ranges::adjacent_find(ranges, &core::Range::overlaps) != ranges.end();
}

void read_piece(Device& device, NativeFile file, const Piece& piece) {
  auto fill = [&](std::span<std::byte> bytes) { core::read_exactly(file, piece.offset, bytes); };
  plugin::Mapping* const mapping = device.backend.extensions().mapping;
  const plugin::Region& to = piece.to.region;
  if (std::byte* const mapped = mapping != nullptr ? mapping->host_address(*to.buffer) : nullptr) {
    fill({mapped + to.offset, static_cast<std::size_t>(to.bytes)});
  } else {
    write_staged(device, *piece.block, piece.to, detail::Callback<void(std::span<std::byte>)>::of(fill));
  }
}

/// The copies go on the thread's queue, which orders them with all other work.
void read_pieces(Device& device, NativeFile file, const std::vector<Piece>& pieces) {
  if (device.backend.extensions().mapping != nullptr) device.finish();
  std::int64_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.to.bytes();
  // Where reads overlap, the later one must win.
  const std::int64_t readers = targets_overlap(pieces) ? 1 : bytes / Staging::chunk_bytes;
  auto read = [&](std::int64_t at) { read_piece(device, file, pieces[static_cast<std::size_t>(at)]); };
  core::copy_pieces(device, std::ssize(pieces), readers, detail::Callback<void(std::int64_t)>::of(read));
  device.queues.relieve();
}

}  // namespace

Buffer Gpu::upload_file(NativeFile file, std::int64_t offset, std::int64_t size) const {
  Device& device = Handles::usable(*this, "upload_file");
  Argument{"upload_file", "offset"}.require_not_negative(offset);
  Argument{"upload_file", "size"}.require_not_negative(size);
  require_in_file(file, core::size_of_file(file), offset, size);
  Buffer buffer = make_buffer(device, size, core::Purpose::upload);
  std::vector<Piece> pieces;
  add_pieces(pieces, Handles::block(buffer), Handles::place(buffer), offset);
  read_pieces(device, file, pieces);
  return buffer;
}

void Gpu::read_files(NativeFile file, List<FileRead> reads) const {
  Device& device = Handles::unrecorded(*this, "read_files");
  const std::optional<std::int64_t> file_size = core::size_of_file(file);
  std::vector<Piece> pieces;
  for (std::int64_t position = 0; const FileRead& read : reads) {
    const Argument argument = {"read_files", "reads", position++};
    const Place whole = Handles::place(device, read.buffer, argument);
    argument.require_within(read.at, read.size, whole.bytes(), "bytes in its buffer");
    if (read.offset < 0) argument.refuse(formatted("has the offset {}, which cannot be negative", read.offset));
    if (Handles::block(read.buffer).is_read_only) argument.refuse("has a buffer that was lent as read-only");
    require_in_file(file, file_size, read.offset, read.size);
    add_pieces(pieces, Handles::block(read.buffer), whole.part(read.at, read.size), read.offset);
  }
  for (const FileRead& read : reads) begin_write(device, read.buffer.view(read.at, read.size));
  read_pieces(device, file, pieces);
}

}  // namespace giz

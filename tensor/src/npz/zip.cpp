#include "tensor/src/npz/zip.hpp"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <utility>

#include "codegen/src/support/path_named.hpp"

namespace giz::tensor {
namespace {

constexpr std::uint64_t chunk_bytes = 1 << 20;

/// minizip itself would take the name for one in Windows' code page.
unzFile open_archive(const std::filesystem::path& path) {
  zlib_filefunc64_def calls = {};
  fill_fopen64_filefunc(&calls);
  calls.zopen64_file = [](void*, const void* file, int) -> void* {
    return core::open_stream(*static_cast<const std::filesystem::path*>(file));
  };
  return unzOpen2_64(&path, &calls);
}

unz_file_info64 member_info(unzFile archive) {
  unz_file_info64 info = {};
  unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0);
  return info;
}

}  // namespace

ZipReader::ZipReader(const InputFile& file) : file_(file), archive_(open_archive(file.path()), unzClose) {
  unz_global_info64 whole = {};
  if (archive_) unzGetGlobalInfo64(archive_.get(), &whole);
  members_ = whole.number_entry;
  // minizip does not open an empty archive, and takes one that is cut off in its last record for empty.
  constexpr std::int64_t end_record_bytes = 22;
  if (members_ == 0 && (file.size() != end_record_bytes || file.read_text(0, 4, "its start") != "PK\5\6"))
    refuse_file(file.path(), "is cut off, or is no zip archive, as an npz file is.");
}

bool ZipReader::next() {
  if (members_ == 0) return false;
  const int status = members_seen_ == 0 ? unzGoToFirstFile(archive_.get()) : unzGoToNextFile(archive_.get());
  // A count of 65,535 stands for any from there on.
  if (status != UNZ_OK && members_seen_ >= members_) return false;
  const unz_file_info64 info = member_info(archive_.get());
  name_.resize(info.size_filename);
  if (status != UNZ_OK || name_.empty() ||
      unzGetCurrentFileInfo64(archive_.get(), nullptr, name_.data(), name_.size(), nullptr, 0, nullptr, 0) != UNZ_OK)
    refuse_file(file_.path(), "its list of members is damaged after {} of them.", members_seen_);
  ++members_seen_;
  // Members that shared their data could make a small archive fill any memory.
  if (info.compressed_size > static_cast<std::uint64_t>(file_.size()) - packed_bytes_)
    refuse_file(source(), "is damaged: with those before it, it claims more bytes than the archive has.");
  packed_bytes_ += info.compressed_size;
  size_ = info.uncompressed_size;
  given_ = 0;
  is_open_ = false;
  return true;
}

std::filesystem::path ZipReader::source() const {
  return path_named(formatted("{}, member \"{}\"", file_.path().string(), name_));
}

void ZipReader::open_member() {
  constexpr std::uint64_t encrypted_flag = 1, most_deflate_ratio = 1032;
  const unz_file_info64 info = member_info(archive_.get());
  if ((info.flag & encrypted_flag) != 0) refuse_file(source(), "is encrypted. Unpack it with its password.");
  if (info.compression_method != 0 && info.compression_method != Z_DEFLATED)
    refuse_file(source(), "is compressed by method {}, but only deflate is read. Save it again with NumPy.",
                info.compression_method);
  if (size_ / (info.compression_method == 0 ? 1 : most_deflate_ratio) > info.compressed_size)
    refuse_file(source(), "is damaged: it claims {} bytes, which its {} in the archive cannot hold.", size_,
                info.compressed_size);
  if (unzOpenCurrentFile(archive_.get()) != UNZ_OK)
    refuse_file(source(), "is damaged: it is not where the list of members says.");
  is_open_ = true;
}

std::vector<std::byte> ZipReader::read(std::uint64_t bytes, std::string_view what) {
  if (!is_open_) open_member();
  expect_within(source(), size_, given_, bytes, what);
  std::vector<std::byte> data = with_room_for(source(), bytes, what);
  while (data.size() < bytes) {
    const auto piece = static_cast<unsigned>(std::min(chunk_bytes, bytes - data.size()));
    data.resize(data.size() + piece);
    if (std::cmp_not_equal(unzReadCurrentFile(archive_.get(), &data[data.size() - piece], piece), piece))
      refuse_file(source(), "is damaged: it does not unpack to the {} bytes that it claims.", size_);
  }
  given_ += bytes;
  return data;
}

void ZipReader::finish() {
  while (given_ < size_) static_cast<void>(read(std::min(chunk_bytes, size_ - given_), "its rest"));
  if (unzCloseCurrentFile(archive_.get()) != UNZ_OK) refuse_file(source(), "is damaged: its checksum is wrong.");
}

ZipWriter::ZipWriter(const std::filesystem::path& file, bool compresses)
    : file_(core::save_target(file)),
      compresses_(compresses),
      archive_(nullptr, [](void* archive) { return zipClose(archive, nullptr); }) {
  zlib_filefunc64_def calls = {};
  calls.opaque = this;
  calls.zopen64_file = [](void* self, const void*, int) { return self; };
  calls.zclose_file = calls.zerror_file = [](void*, void*) { return 0; };
  calls.ztell64_file = [](void* self, void*) -> ZPOS64_T { return static_cast<ZipWriter*>(self)->position_; };
  calls.zseek64_file = [](void* self, void*, ZPOS64_T offset, int origin) -> long {
    ZipWriter& writer = *static_cast<ZipWriter*>(self);
    const std::int64_t starts[] = {0, writer.position_, writer.file_.size()};
    writer.position_ = starts[origin] + static_cast<std::int64_t>(offset);
    return 0;
  };
  calls.zwrite_file = [](void* self, void*, const void* data, uLong bytes) -> uLong {
    ZipWriter& writer = *static_cast<ZipWriter*>(self);
    try {
      writer.file_.write_at(writer.position_, {static_cast<const char*>(data), bytes});
      writer.position_ += static_cast<std::int64_t>(bytes);
      return bytes;
    } catch (...) {
      writer.write_error_ = std::current_exception();
      return 0;
    }
  };
  archive_.reset(zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &calls));
  check(archive_ ? ZIP_OK : ZIP_INTERNALERROR);
}

/// With its writes taken care of, minizip fails only for want of memory.
void ZipWriter::check(int status) const {
  if (write_error_) std::rethrow_exception(write_error_);
  if (status != ZIP_OK) throw GpuError::out_of_memory("the host has no room to write a zip archive", 0, 0);
}

void ZipWriter::add(const std::string& name, std::span<const std::string_view> pieces) {
  constexpr uLong utf8_name_flag = 1 << 11, first_day_of_1980 = 0x21 << 16;
  std::uint64_t bytes = 0;
  for (const std::string_view piece : pieces) bytes += piece.size();
  zip_fileinfo info = {};
  info.dosDate = first_day_of_1980;
  check(zipOpenNewFileInZip4_64(archive_.get(), name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                                compresses_ ? Z_DEFLATED : 0, compresses_ ? Z_DEFAULT_COMPRESSION : 0, 0, -MAX_WBITS,
                                DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY, nullptr, 0, 0, utf8_name_flag,
                                bytes > INT32_MAX ? 1 : 0));
  for (const std::string_view piece : pieces)
    for (std::size_t at = 0; at < piece.size(); at += chunk_bytes)
      check(
          zipWriteInFileInZip(archive_.get(), &piece[at], static_cast<unsigned>(piece.substr(at, chunk_bytes).size())));
  check(zipCloseFileInZip(archive_.get()));
}

void ZipWriter::commit() {
  check(zipClose(archive_.release(), nullptr));
  file_.commit(core::Durability::flushed);
}

}  // namespace giz::tensor

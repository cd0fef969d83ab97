// Checked reads and careful writes, for the file formats.
#include "tensor/src/files/file.hpp"

#include <cstring>

namespace giz::tensor {

namespace fs = std::filesystem;

InputFile::InputFile(fs::path path) : path_(std::move(path)), descriptor_(core::open_for_reading(path_)) {
  const std::optional<std::int64_t> size = core::size_of_file(descriptor());
  if (!size) refuse_file(path_, "is not a regular file.");
  size_ = *size;
}

std::vector<std::byte> InputFile::read(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const {
  const auto size = static_cast<std::uint64_t>(size_);
  if (offset > size || bytes > size - offset)
    refuse_file(path_, "is cut off: it has {} bytes, but {} takes {} from byte {}.", size, what, bytes, offset);
  std::vector<std::byte> data(bytes);
  core::read_exactly(descriptor(), static_cast<std::int64_t>(offset), data);
  return data;
}

std::string InputFile::read_text(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const {
  return std::string(as_text(read(offset, bytes, what)));
}

std::uint64_t InputFile::read_number(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const {
  std::uint64_t number = 0;
  std::memcpy(&number, read(offset, bytes, what).data(), bytes);
  return number;
}

void save_file(const fs::path& path, List<std::string_view> pieces) {
  // A rename would replace whatever has the name: a pipe, a read-only file, or a link in place of its target.
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) refuse_file(path, "is not a regular file, and is left as it is.");
  if (fs::exists(old) && (old.permissions() & fs::perms::owner_write) == fs::perms::none)
    refuse_file(path, "is read-only, and is left as it is.");
  const fs::path target = fs::canonical(path, error);
  core::replace_file(error ? path : target, std::span(pieces.data(), pieces.size()), core::Durability::flushed);
}

}  // namespace giz::tensor

// The system calls behind the file formats.
#include "tensor/src/files/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace giz::tensor {
namespace {

/// macOS refuses a transfer of 2 GiB, and Linux shortens it.
constexpr std::size_t longest_transfer = std::size_t{1} << 30;

[[noreturn]] void refuse_for_errno(const std::filesystem::path& path, std::string_view action) {
  refuse_file(path, "cannot {}: {}.", action, std::generic_category().message(errno));
}

void write_all(const std::filesystem::path& path, const Descriptor& file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.number(), bytes.data(), std::min(bytes.size(), longest_transfer));
    if (written < 0 && errno != EINTR) refuse_for_errno(path, "write it");
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

/// A new file in the folder of `target`, whose name goes to `name`.
Descriptor create_beside(const std::filesystem::path& target, std::filesystem::path& name) {
  static std::atomic<std::uint64_t> made = 0;
  while (true) {
    name = target.parent_path() / formatted(".gizgpu-{}-{}.tmp", ::getpid(), made++);
    Descriptor file(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file.number() >= 0 || errno != EEXIST) return file;
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status = {};
  if (descriptor() < 0 || ::fstat(descriptor(), &status) != 0) refuse_for_errno(path_, "open it");
  if (!S_ISREG(status.st_mode)) refuse_file(path_, "is not a regular file.");
  size_ = status.st_size;
}

std::vector<std::byte> InputFile::read(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const {
  const auto size = static_cast<std::uint64_t>(size_);
  if (offset > size || bytes > size - offset)
    refuse_file(path_, "is cut off: it has {} bytes, but {} takes {} from byte {}.", size, what, bytes, offset);
  std::vector<std::byte> data(bytes);
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = ::pread(descriptor(), &data[done], std::min<std::size_t>(bytes - done, longest_transfer),
                                  static_cast<off_t>(offset + done));
    if (count == 0) refuse_file(path_, "has been cut off since it was opened, before the end of {}.", what);
    if (count < 0 && errno != EINTR) refuse_for_errno(path_, "read it");
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return data;
}

std::string InputFile::read_text(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const {
  const std::vector<std::byte> data = read(offset, bytes, what);
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

std::uint64_t InputFile::read_number(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const {
  std::uint64_t number = 0;
  std::memcpy(&number, read(offset, bytes, what).data(), bytes);
  return number;
}

void replace_file(const std::filesystem::path& path, List<std::span<const std::byte>> pieces) {
  struct stat old = {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) refuse_file(path, "is not a regular file, and is left as it is.");
  // A rename would replace a read-only file, or a link in place of the file that it names.
  if (exists && ::access(path.c_str(), W_OK) != 0) refuse_for_errno(path, "write it");
  std::error_code error;
  const std::filesystem::path target = exists ? std::filesystem::canonical(path, error) : path;
  if (error) refuse_file(path, "cannot resolve its path: {}.", error.message());

  std::filesystem::path temporary;
  const Descriptor file = create_beside(target, temporary);
  if (file.number() < 0) refuse_for_errno(path, "create it");
  try {
    if (exists) ::fchmod(file.number(), old.st_mode & 0777);  // Some file systems have no modes.
    for (const std::span<const std::byte> piece : pieces) write_all(path, file, piece);
    if (::fsync(file.number()) != 0) refuse_for_errno(path, "write it");
    if (::rename(temporary.c_str(), target.c_str()) != 0) refuse_for_errno(path, "replace it");
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace giz::tensor

#include "core/src/system/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <system_error>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "core/src/system/posix/calls.hpp"

namespace giz::core {
namespace {

/// Without O_NONBLOCK, a pipe of that name would hang the call.
constexpr int reading_flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

void require_private(const struct stat& status, const fs::path& path) {
  const bool foreign = status.st_uid != geteuid() && status.st_uid != 0;
  if (foreign || others_write_bits(status) != 0)
    throw_error(GpuError::Kind::file, "other users can write to {}", path.string());
}

}  // namespace

void throw_system(std::string_view action, const fs::path& file, int code) {
  throw_system(action, file, std::error_code(code, std::generic_category()));
}

std::error_code write_all(NativeFile file, std::int64_t offset, std::string_view contents) {
  while (!contents.empty()) {
    const std::size_t offered = std::min<std::size_t>(contents.size(), INT_MAX);  // macOS refuses more.
    const ssize_t written = uninterrupted([&] { return ::pwrite(file, contents.data(), offered, offset); });
    if (written < 0) return {errno, std::generic_category()};
    offset += written;
    contents.remove_prefix(static_cast<std::size_t>(written));
  }
  return {};
}

mode_t others_write_bits(const struct stat& status) {
  // Where each user has a group of their own, files are group-writable by custom.
  const bool own_group = status.st_gid == getegid() && status.st_gid == geteuid();
  return status.st_mode & (own_group ? S_IWOTH : S_IWOTH | S_IWGRP);
}

Descriptor::~Descriptor() {
  if (file_ >= 0) ::close(file_);
}

NativeFile open_for_reading(const fs::path& file) {
  const int fd = ::open(file.c_str(), reading_flags);
  if (const int code = errno; fd < 0) throw_system("read", file, code);
  return fd;
}

std::FILE* open_stream(const fs::path& file) { return std::fopen(file.c_str(), "rb"); }

std::optional<std::string> read_file(const fs::path& file, std::int64_t most_bytes, Writers writers) {
  const Descriptor opened(::open(file.c_str(), reading_flags));
  if (opened.get() < 0) {
    if (const int code = errno; code != ENOENT && code != ENOTDIR) throw_system("read", file, code);
    return std::nullopt;
  }
  if (writers == Writers::this_user) {
    struct stat status = {};
    if (::fstat(opened.get(), &status) != 0) {
      const int code = errno;
      throw_system("read", file, code);
    }
    require_private(status, file);
  }
  std::string contents;
  char piece[16384];
  while (const ssize_t got = uninterrupted([&] { return ::read(opened.get(), piece, sizeof piece); })) {
    if (const int code = errno; got < 0) throw_system("read", file, code);
    contents.append(piece, static_cast<std::size_t>(got));
    if (std::ssize(contents) > most_bytes)
      throw_error(GpuError::Kind::file, "{} has more than the {} bytes allowed", file.string(), most_bytes);
  }
  return contents;
}

fs::path write_temporary_file(std::string_view suffix, std::string_view contents) {
  std::error_code error;
  std::string name = fs::temp_directory_path(error) / formatted("gizgpu-XXXXXX{}", suffix);
  if (error) throw_system("find", "the temporary folder", error.value());
  const Descriptor opened(::mkstemps(name.data(), static_cast<int>(suffix.size())));
  if (const int code = errno; opened.get() < 0) throw_system("write", name, code);
  if (const std::error_code failure = write_all(opened.get(), 0, contents)) {
    ::unlink(name.c_str());
    throw_system("write", name, failure);
  }
  return name;
}

std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> paths;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator(); entry.increment(error))
    paths.push_back(entry->path());
  std::ranges::sort(paths);
  return paths;
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) throw_system("create", folder, error.value());
}

void create_private_folder(const fs::path& folder) {
  struct stat status = {};
  if (::stat(folder.c_str(), &status) != 0) {
    create_folder(folder.parent_path());
    if ((::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || ::stat(folder.c_str(), &status) != 0) {
      const int code = errno;
      throw_system("create", folder, code);
    }
  }
  if (!S_ISDIR(status.st_mode)) throw_system("use", folder, ENOTDIR);
  require_private(status, folder);
}

FolderLock::FolderLock(const fs::path& folder)
    : folder_(::open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (folder_.get() >= 0 && uninterrupted([&] { return ::flock(folder_.get(), LOCK_EX); }) == 0) return;
  const int code = errno;
  throw_system("lock", folder, code);
}

// Closing is not enough: a child that was forked meanwhile shares the lock.
FolderLock::~FolderLock() { ::flock(folder_.get(), LOCK_UN); }

std::string name_of_file(NativeFile file) {
#ifdef __APPLE__
  if (char name[PATH_MAX]; ::fcntl(file, F_GETPATH, name) == 0) return name;
#else
  std::error_code error;
  if (const fs::path name = fs::read_symlink(formatted("/proc/self/fd/{}", file), error); !error) return name;
#endif
  return formatted("file descriptor {}", file);
}

std::optional<std::int64_t> disk_bytes_of(const fs::path& file) {
  struct stat status = {};
  if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // Some file systems count a file's blocks only once they have flushed it.
  constexpr std::int64_t usual_block = 4096, stat_block = 512;
  return std::max<std::int64_t>(status.st_blocks * stat_block, round_up<std::int64_t>(status.st_size, usual_block));
}

std::optional<std::int64_t> size_of_file(NativeFile file) {
  struct stat status = {};
  if (::fstat(file, &status) != 0) {
    const int code = errno;
    throw_system("read", name_of_file(file), code);
  }
  return S_ISREG(status.st_mode) ? std::optional<std::int64_t>(status.st_size) : std::nullopt;
}

std::size_t read_some(NativeFile file, std::int64_t offset, std::span<std::byte> to) {
  const std::size_t asked = std::min<std::size_t>(to.size(), INT_MAX);
  const ssize_t got = uninterrupted([&] { return ::pread(file, to.data(), asked, offset); });
  if (const int code = errno; got < 0) throw_system("read", name_of_file(file), code);
  return static_cast<std::size_t>(got);
}

}  // namespace giz::core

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
#include "core/src/system/process.hpp"

namespace giz::core {
namespace {

constexpr std::string_view temporary_extension = ".giz-partial";
/// Without O_NONBLOCK, a pipe of that name would hang the call.
constexpr int reading_flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

[[noreturn]] void throw_system(std::string_view action, const std::string& file, int code) {
  throw_error(GpuError::Kind::file, "cannot {} {}: {}", action, file, std::generic_category().message(code));
}

template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

bool write_all(int fd, std::string_view contents) {
  while (!contents.empty()) {
    const std::size_t offered = std::min<std::size_t>(contents.size(), INT_MAX);  // macOS refuses more.
    const ssize_t written = uninterrupted([&] { return ::write(fd, contents.data(), offered); });
    if (written < 0) return false;
    contents.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

void require_private(const struct stat& status, const fs::path& path) {
  // Where each user has a group of their own, folders are group-writable by custom.
  const bool own_group = status.st_gid == getegid() && status.st_gid == geteuid();
  const bool foreign = status.st_uid != geteuid() && status.st_uid != 0;
  if (foreign || (status.st_mode & S_IWOTH) != 0 || ((status.st_mode & S_IWGRP) != 0 && !own_group))
    throw_error(GpuError::Kind::file, "other users can write to {}", path.string());
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

int open_for_reading(const fs::path& file) {
  const int fd = ::open(file.c_str(), reading_flags);
  if (const int code = errno; fd < 0) throw_system("read", file, code);
  return fd;
}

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

void replace_file(const fs::path& file, std::span<const std::string_view> pieces, Durability durability) {
  // The time keeps apart the processes of different containers, which may have one number.
  const fs::path temporary = file.parent_path() / formatted("{}-{}-{}{}", getpid(), this_thread(),
                                                            monotonic_nanoseconds(), temporary_extension);
  const Descriptor opened(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (const int code = errno; opened.get() < 0) throw_system("write", file, code);
  if (struct stat old = {}; ::stat(file.c_str(), &old) == 0) ::fchmod(opened.get(), old.st_mode & 0777);
  if (std::ranges::all_of(pieces, [&](std::string_view piece) { return write_all(opened.get(), piece); }) &&
      (durability == Durability::cached || ::fsync(opened.get()) == 0) &&
      ::rename(temporary.c_str(), file.c_str()) == 0)
    return;
  const int code = errno;
  ::unlink(temporary.c_str());
  throw_system("write", file, code);
}

void save_file(const fs::path& file, std::span<const std::string_view> pieces) {
  // A rename would replace whatever has the name: a pipe, a read-only file, or a link in place of its target.
  std::error_code error;
  const fs::file_status old = fs::status(file, error);
  const auto refuse = [&](std::string_view problem) {
    throw_error(GpuError::Kind::file, "{}: is {}, and is left as it is.", file.string(), problem);
  };
  if (fs::exists(old) && !fs::is_regular_file(old)) refuse("not a regular file");
  if (fs::exists(old) && (old.permissions() & fs::perms::owner_write) == fs::perms::none) refuse("read-only");
  const fs::path target = fs::canonical(file, error);
  replace_file(error ? file : target, pieces, Durability::flushed);
}

bool is_temporary_name(const fs::path& file) { return file.extension() == temporary_extension; }

fs::path write_temporary_file(std::string_view suffix, std::string_view contents) {
  std::error_code error;
  std::string name = fs::temp_directory_path(error) / formatted("gizgpu-XXXXXX{}", suffix);
  if (error) throw_system("find", "the temporary folder", error.value());
  const Descriptor opened(::mkstemps(name.data(), static_cast<int>(suffix.size())));
  if (opened.get() < 0 || !write_all(opened.get(), contents)) throw_system("write", name, errno);
  return name;
}

std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> paths;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator(); entry.increment(error))
    paths.push_back(entry->path());
  std::ranges::sort(paths);
  return paths;
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::error_code ignored;
  return list_folder(folder, ignored);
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

std::string name_of_file(int fd) {
#ifdef __APPLE__
  if (char name[PATH_MAX]; ::fcntl(fd, F_GETPATH, name) == 0) return name;
#else
  std::error_code error;
  if (const fs::path name = fs::read_symlink(formatted("/proc/self/fd/{}", fd), error); !error) return name;
#endif
  return formatted("file descriptor {}", fd);
}

std::optional<std::int64_t> size_of_file(int fd) {
  struct stat status = {};
  if (::fstat(fd, &status) != 0) {
    const int code = errno;
    throw_system("read", name_of_file(fd), code);
  }
  return S_ISREG(status.st_mode) ? std::optional<std::int64_t>(status.st_size) : std::nullopt;
}

void read_exactly(int fd, std::int64_t offset, std::span<std::byte> to) {
  while (!to.empty()) {
    const std::size_t asked = std::min<std::size_t>(to.size(), INT_MAX);
    const ssize_t got = uninterrupted([&] { return ::pread(fd, to.data(), asked, offset); });
    if (const int code = errno; got < 0) throw_system("read", name_of_file(fd), code);
    if (got == 0)
      throw_error(GpuError::Kind::file, "{} ends at byte {}, before all of it was read", name_of_file(fd), offset);
    offset += got;
    to = to.subspan(static_cast<std::size_t>(got));
  }
}

}  // namespace giz::core

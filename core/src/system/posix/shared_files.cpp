#include "core/src/system/shared_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/new_file.hpp"
#include "core/src/system/posix/calls.hpp"

namespace giz::core {
namespace {

FileVersion version_of(int fd, const fs::path& path) {
  struct stat status = {};
  if (::fstat(fd, &status) != 0) throw_system("read", path, errno);
  if (!S_ISREG(status.st_mode)) throw_error(GpuError::Kind::file, "{} is not a regular file", path.string());
#ifdef __APPLE__
  const timespec changed = status.st_ctimespec;
#else
  const timespec changed = status.st_ctim;
#endif
  return {static_cast<std::uint64_t>(status.st_dev), status.st_ino, status.st_size,
          changed.tv_sec * 1'000'000'000 + changed.tv_nsec};
}

}  // namespace

// A network file system answers `stat` from its cache, and asks the server only when a file is opened.
GrowingFile::GrowingFile(const fs::path& path) : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (file_.get() >= 0) {
    version_ = version_of(file_.get(), path);
  } else if (errno != ENOENT && errno != ENOTDIR) {
    throw_system("read", path, errno);
  }
}

FileVersion append_to_file(const fs::path& file, std::string_view bytes) {
  const fs::path target = save_target(file);
  const Descriptor opened(::open(target.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (opened.get() < 0) throw_system("write", file, errno);
  const std::int64_t old_size = version_of(opened.get(), file).size;
  const ssize_t written = uninterrupted([&] { return ::write(opened.get(), bytes.data(), bytes.size()); });
  if (written == std::ssize(bytes)) return version_of(opened.get(), file);
  // Trying the rest would tell why it did not fit, but past a limit on file sizes that ends the process.
  throw_system("write", file, written >= 0 && ::ftruncate(opened.get(), old_size) == 0 ? ENOSPC : errno);
}

SharedCounter::SharedCounter(fs::path path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  if (file_.get() < 0) throw_system("write", path_, errno);
  // Where the file system has no locks, processes that count at the same moment may lose a count.
  uninterrupted([&] { return ::flock(file_.get(), LOCK_EX); });
}

// Closing is not enough: a child that was forked meanwhile shares the lock.
SharedCounter::~SharedCounter() { ::flock(file_.get(), LOCK_UN); }

}  // namespace giz::core

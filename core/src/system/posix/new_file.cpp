#include "core/src/system/new_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "codegen/src/support/text.hpp"
#include "core/src/cache/digest.hpp"
#include "core/src/system/posix/calls.hpp"

namespace giz::core {
namespace {

bool is_name_of(const fs::path& name, int fd) {
  struct stat named = {}, opened = {};
  return ::lstat(name.c_str(), &named) == 0 && ::fstat(fd, &opened) == 0 && named.st_dev == opened.st_dev &&
         named.st_ino == opened.st_ino;
}

/// Only the holder of its lock may remove or rename a temporary file.
bool remove_if_abandoned(const fs::path& temporary) {
  const Descriptor opened(::open(temporary.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  return opened.get() >= 0 && ::flock(opened.get(), LOCK_EX | LOCK_NB) == 0 && is_name_of(temporary, opened.get()) &&
         ::unlink(temporary.c_str()) == 0;
}

/// Where the file system has no locks this fails, and so does `remove_if_abandoned`.
void lock_as_live(int fd) {
  uninterrupted([&] { return ::flock(fd, LOCK_EX); });
}

std::string link_in_proc(int fd) { return formatted("/proc/self/fd/{}", fd); }

/// Only root may give a file away, and only a member may give it to a group. Some file systems have no permissions.
void copy_access(const struct stat& old, int fd) {
  const bool keeps_group =
      ::fchown(fd, old.st_uid, old.st_gid) == 0 || ::fchown(fd, static_cast<uid_t>(-1), old.st_gid) == 0;
  const mode_t mode = old.st_mode & 0777, as_for_everyone = (mode & S_IRWXO) << 3;
  ::fchmod(fd, keeps_group ? mode : (mode & ~S_IRWXG) | as_for_everyone);
}

}  // namespace

NewFile::NewFile(fs::path path, Writers writers) : path_(std::move(path)) {
  struct stat status = {};
  const bool inherits = writers == Writers::anyone && ::stat(path_.c_str(), &status) == 0;
  const int mode = inherits ? 0600 : 0666;  // The old file may be more private than a new one.
  if (!create_unnamed(mode)) take_temporary_name([&](const fs::path& name) { return create_as(name, mode); });
  if (inherits) copy_access(status, file_->get());
  if (writers == Writers::this_user && ::fstat(file_->get(), &status) == 0)
    ::fchmod(file_->get(), status.st_mode & 0777 & ~others_write_bits(status));
}

NewFile::~NewFile() {
  if (!temporary_.empty() && is_name_of(temporary_, file_->get())) ::unlink(temporary_.c_str());
}

bool NewFile::create_unnamed([[maybe_unused]] int mode) {
#ifdef __linux__
  file_.emplace(
      ::open(path_.has_parent_path() ? path_.parent_path().c_str() : ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  return file_->get() >= 0 && ::access(link_in_proc(file_->get()).c_str(), F_OK) == 0;
#else
  return false;
#endif
}

bool NewFile::create_as(const fs::path& name, int mode) {
  file_.reset();
  file_.emplace(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (const int code = errno; file_->get() < 0) {
    if (code != EEXIST) throw_system("write", path_, code);
    return false;
  }
  lock_as_live(file_->get());
  // Before it was locked, another writer may have taken it for abandoned.
  struct stat status = {};
  return ::fstat(file_->get(), &status) != 0 || status.st_nlink > 0;
}

bool NewFile::link_as(const fs::path& name) const {
  const std::string link = link_in_proc(file_->get());
  if (::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  if (errno != EEXIST) throw_system("write", path_, errno);
  return false;
}

/// The names follow from the path alone, so that what a dead writer left is found without listing the folder.
template <class Claim>
void NewFile::take_temporary_name(Claim claim) {
  const std::string stem = digest_of({path_.filename().native()});
  for (int writer = 0;;) {
    fs::path name = path_.parent_path() / formatted("{:.16}-{}{}", stem, writer, temporary_extension);
    if (claim(name)) return temporary_.swap(name);
    if (!remove_if_abandoned(name)) ++writer;
  }
}

void NewFile::commit(Durability durability) {
  const int fd = file_->get();
  if (durability == Durability::flushed && ::fsync(fd) != 0) throw_system("write", path_, errno);
  if (temporary_.empty()) {
    if (link_as(path_)) return;
    // Only a rename can replace a file.
    lock_as_live(fd);
    take_temporary_name([&](const fs::path& name) { return link_as(name); });
  }
  // Some network file systems keep each machine's locks to itself, so another machine may have taken the name.
  if (!is_name_of(temporary_, fd)) throw_system("write", path_, EBUSY);
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) throw_system("write", path_, errno);
  temporary_.clear();
  ::flock(fd, LOCK_UN);  // A child that was forked meanwhile shares the lock.
}

fs::path save_target(const fs::path& file) {
  // A rename would replace whatever has the name: a pipe, a read-only file, or a link in place of its target.
  if (struct stat old = {}; ::stat(file.c_str(), &old) == 0) {
    if (!S_ISREG(old.st_mode)) refuse_to_replace(file, "not a regular file");
    if ((old.st_mode & S_IWUSR) == 0 || ::faccessat(AT_FDCWD, file.c_str(), W_OK, AT_EACCESS) != 0)
      refuse_to_replace(file, "read-only");
  } else if (errno != ENOENT) {
    throw_system("write", file, errno);  // Such as links that form a loop.
  }
  std::error_code no_link;
  const fs::path next = fs::read_symlink(file, no_link);
  return no_link ? file : save_target(file.parent_path() / next);
}

}  // namespace giz::core

#include "core/src/system/shared_files.hpp"

#include "codegen/src/support/fail.hpp"
#include "core/src/system/new_file.hpp"
#include "core/src/system/windows/calls.hpp"

namespace giz::core {
namespace {

FileVersion version_of(HANDLE file, const fs::path& path) {
  const std::optional<std::int64_t> size = size_of_file(file);
  if (!size) throw_error(GpuError::Kind::file, "{} is not a regular file", path.string());
  BY_HANDLE_FILE_INFORMATION facts = {};
  FILE_BASIC_INFO times = {};
  if (GetFileInformationByHandle(file, &facts) == 0 ||
      GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times) == 0)
    throw_last("read", path);
  // FAT keeps no time of change. The unit is 100 ns, and serves only to compare.
  return {facts.dwVolumeSerialNumber, std::uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow, *size,
          std::max(times.ChangeTime.QuadPart, times.LastWriteTime.QuadPart)};
}

/// A lock on Windows also keeps readers from its bytes, so this one lies past them.
OVERLAPPED locked_byte() {
  OVERLAPPED place = {};
  place.OffsetHigh = 1;
  return place;
}

}  // namespace

GrowingFile::GrowingFile(const fs::path& path) : file_(open_handle(path, GENERIC_READ)) {
  if (is_open(file_)) {
    version_ = version_of(file_.get(), path);
  } else if (!is_absence(GetLastError())) {
    throw_last("read", path);
  }
}

FileVersion append_to_file(const fs::path& file, std::string_view bytes) {
  const Descriptor opened(open_handle(save_target(file), GENERIC_READ | GENERIC_WRITE));
  if (!is_open(opened)) throw_last("write", file);
  FILE_END_OF_FILE_INFO old = {};
  old.EndOfFile.QuadPart = version_of(opened.get(), file).size;
  if (const std::error_code error = write_all(opened.get(), old.EndOfFile.QuadPart, bytes)) {
    SetFileInformationByHandle(opened.get(), FileEndOfFileInfo, &old, sizeof old);
    throw_system("write", file, error);
  }
  return version_of(opened.get(), file);
}

SharedCounter::SharedCounter(fs::path path)
    : path_(std::move(path)),
      file_(open_handle(path_, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT)) {
  if (!is_open(file_)) throw_last("write", path_);
  // Where the file system has no locks, processes that count at the same moment may lose a count.
  OVERLAPPED place = locked_byte();
  LockFileEx(file_.get(), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &place);
}

// Closing alone would free the lock only some time later.
SharedCounter::~SharedCounter() {
  OVERLAPPED place = locked_byte();
  UnlockFileEx(file_.get(), 0, 1, 0, &place);
}

}  // namespace giz::core

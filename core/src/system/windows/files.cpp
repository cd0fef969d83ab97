#include "core/src/system/files.hpp"

#include <algorithm>
#include <random>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/path_named.hpp"
#include "core/src/system/paths.hpp"
#include "core/src/system/windows/access.hpp"

namespace giz::core {
namespace {

/// Network drives refuse much larger transfers.
constexpr std::size_t most_at_once = 16 << 20;

OVERLAPPED at_offset(std::int64_t offset) {
  OVERLAPPED place = {};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

/// Without FILE_FLAG_OVERLAPPED, the reads of several threads would take turns.
HANDLE open_to_read(const fs::path& file) {
  return open_handle(file, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_OVERLAPPED);
}

/// A folder cannot be locked itself. This file in it lasts only as long as its one handle.
HANDLE open_lock_file(const fs::path& folder) {
  const std::wstring name = win32::system_name(folder / ".gizgpu-lock");
  // While its last holder's is being removed, the name is denied as one in a read-only folder is.
  constexpr int most_denials = 20;
  for (int denials = 0;; Sleep(2)) {
    const HANDLE file = CreateFileW(name.c_str(), GENERIC_WRITE | DELETE, 0, nullptr, OPEN_ALWAYS,
                                    FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    if (file != INVALID_HANDLE_VALUE) return file;
    const DWORD error = GetLastError();
    if (error == ERROR_SHARING_VIOLATION || error == ERROR_DELETE_PENDING) {
      denials = 0;
    } else if (error != ERROR_ACCESS_DENIED || ++denials == most_denials) {
      throw_system("lock", folder, win32::error_of(error));
    }
  }
}

void make_folder(const fs::path& folder, Access access) {
  const fs::path whole = win32::whole_name(folder);
  if (const fs::path parent = whole.parent_path(); parent.has_relative_path()) create_folder(parent);
  SECURITY_ATTRIBUTES attributes = access.attributes();
  if (CreateDirectoryW(win32::system_name(whole).c_str(), &attributes) != 0) return;
  const std::error_code error = win32::last_error();
  if (!is_folder(whole)) throw_system("create", folder, error);
}

}  // namespace

void throw_last(std::string_view action, const fs::path& file) { throw_system(action, file, win32::last_error()); }

HANDLE open_handle(const fs::path& file, DWORD access, DWORD disposition, DWORD flags) {
  const std::wstring name = win32::system_name(file);
  HANDLE opened = INVALID_HANDLE_VALUE;
  const auto open = [&] {
    opened =
        CreateFileW(name.c_str(), access, share_all, nullptr, disposition, flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
    return opened != INVALID_HANDLE_VALUE;
  };
  return patiently(open, [](DWORD error) { return error == ERROR_SHARING_VIOLATION; }) ? opened : INVALID_HANDLE_VALUE;
}

fs::path final_path(HANDLE file) {
  return win32::without_prefix(
      win32::text_from([&](wchar_t* to, DWORD size) { return GetFinalPathNameByHandleW(file, to, size, 0); }));
}

Descriptor::~Descriptor() {
  if (file_ != INVALID_HANDLE_VALUE) CloseHandle(file_);
}

NativeFile open_for_reading(const fs::path& file) {
  const HANDLE opened = open_to_read(file);
  if (opened == INVALID_HANDLE_VALUE) throw_last("read", file);
  return opened;
}

std::FILE* open_stream(const fs::path& file) { return _wfopen(win32::system_name(file).c_str(), L"rb"); }

std::optional<std::string> read_file(const fs::path& file, std::int64_t most_bytes, Writers writers) {
  const Descriptor opened(open_to_read(file));
  if (!is_open(opened)) {
    if (!is_absence(GetLastError())) throw_last("read", file);
    return std::nullopt;
  }
  if (is_folder(file)) throw_system("read", file, std::make_error_code(std::errc::is_a_directory));
  if (writers == Writers::this_user) require_private(opened.get(), file);
  std::string contents;
  char piece[16384];
  while (const std::size_t got =
             read_some(opened.get(), std::ssize(contents), std::as_writable_bytes(std::span(piece)))) {
    if (std::ssize(contents.append(piece, got)) > most_bytes)
      throw_error(GpuError::Kind::file, "{} has more than the {} bytes allowed", file.string(), most_bytes);
  }
  return contents;
}

fs::path write_temporary_file(std::string_view suffix, std::string_view contents) {
  const fs::path folder = win32::text_from([](wchar_t* to, DWORD size) { return GetTempPathW(size, to); });
  if (folder.empty()) throw_system("find", "the temporary folder", std::make_error_code(std::errc::not_a_directory));
  std::random_device random;
  fs::path name = folder / formatted("gizgpu-{:08x}{:08x}{}", random(), random(), suffix);
  const Descriptor opened(open_handle(name, GENERIC_WRITE, CREATE_NEW));
  if (!is_open(opened)) throw_last("write", name);
  if (const std::error_code error = write_all(opened.get(), 0, contents)) {
    DeleteFileW(win32::system_name(name).c_str());
    throw_system("write", name, error);
  }
  return name;
}

std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error) {
  WIN32_FIND_DATAW found = {};
  const HANDLE search = FindFirstFileW(win32::system_name(folder / "*").c_str(), &found);
  std::vector<fs::path> paths;
  for (bool has_more = search != INVALID_HANDLE_VALUE; has_more; has_more = FindNextFileW(search, &found) != 0) {
    // A name that is not Unicode has no UTF-8, and is none of ours.
    const std::wstring_view name = found.cFileName;
    if (name != L"." && name != L".." && win32::to_wide(win32::to_utf8(name)) == name) paths.push_back(folder / name);
  }
  const DWORD ending = GetLastError();
  if (search != INVALID_HANDLE_VALUE) FindClose(search);
  const bool is_whole = ending == ERROR_NO_MORE_FILES || (ending == ERROR_FILE_NOT_FOUND && is_folder(folder));
  error = is_whole ? std::error_code() : win32::error_of(ending);
  std::ranges::sort(paths);
  return paths;
}

void create_folder(const fs::path& folder) {
  if (!folder.empty() && !is_folder(folder)) make_folder(folder, {});
}

void create_private_folder(const fs::path& folder) {
  if (!is_there(folder)) make_folder(folder, Access::of_this_user(folder));
  if (!is_folder(folder)) throw_system("use", folder, std::make_error_code(std::errc::not_a_directory));
  const Descriptor opened(open_handle(folder, READ_CONTROL));
  if (!is_open(opened)) throw_last("use", folder);
  require_private(opened.get(), folder);
}

FolderLock::FolderLock(const fs::path& folder) : folder_(open_lock_file(folder)) {}

FolderLock::~FolderLock() = default;

std::string name_of_file(NativeFile file) {
  const fs::path name = final_path(file);
  return name.empty() ? formatted("the handle {}", file) : win32::to_utf8(name.native());
}

std::optional<std::int64_t> disk_bytes_of(const fs::path& file) {
  const Descriptor opened(open_handle(file, FILE_READ_ATTRIBUTES));
  FILE_STANDARD_INFO sizes = {};
  if (!is_open(opened) || GetFileInformationByHandleEx(opened.get(), FileStandardInfo, &sizes, sizeof sizes) == 0 ||
      sizes.Directory != 0)
    return std::nullopt;
  constexpr std::int64_t usual_cluster = 4096;
  return std::max<std::int64_t>(sizes.AllocationSize.QuadPart, round_up(sizes.EndOfFile.QuadPart, usual_cluster));
}

std::optional<std::int64_t> size_of_file(NativeFile file) {
  if (const DWORD type = GetFileType(file); type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE) return std::nullopt;
  FILE_STANDARD_INFO sizes = {};
  if (GetFileInformationByHandleEx(file, FileStandardInfo, &sizes, sizeof sizes) == 0) {
    const std::error_code error = win32::last_error();
    throw_system("read", path_named(name_of_file(file)), error);
  }
  return sizes.Directory == 0 ? std::optional<std::int64_t>(sizes.EndOfFile.QuadPart) : std::nullopt;
}

std::size_t read_some(NativeFile file, std::int64_t offset, std::span<std::byte> to) {
  const HANDLE event = CreateEventW(nullptr, TRUE, FALSE, nullptr);
  if (event == nullptr) throw std::bad_alloc();
  const Descriptor owner(event);
  OVERLAPPED place = at_offset(offset);
  // The lowest bit keeps the read from any completion port that the user has tied to the file.
  place.hEvent = reinterpret_cast<HANDLE>(reinterpret_cast<std::uintptr_t>(event) | 1);
  DWORD got = 0;
  if (ReadFile(file, to.data(), static_cast<DWORD>(std::min(to.size(), most_at_once)), &got, &place) != 0) return got;
  if (GetLastError() == ERROR_IO_PENDING && GetOverlappedResult(file, &place, &got, TRUE) != 0) return got;
  const std::error_code error = win32::last_error();
  if (error.value() != ERROR_HANDLE_EOF) throw_system("read", path_named(name_of_file(file)), error);
  return 0;
}

std::error_code write_all(NativeFile file, std::int64_t offset, std::string_view contents) {
  while (!contents.empty()) {
    OVERLAPPED place = at_offset(offset);
    DWORD written = 0;
    const auto offered = static_cast<DWORD>(std::min(contents.size(), most_at_once));
    if (WriteFile(file, contents.data(), offered, &written, &place) == 0) return win32::last_error();
    offset += written;
    contents.remove_prefix(written);
  }
  return {};
}

}  // namespace giz::core

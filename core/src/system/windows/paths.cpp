#include "core/src/system/paths.hpp"

#include "core/src/system/windows/calls.hpp"

namespace giz::core {
namespace {

/// Of what its links lead to.
std::optional<BY_HANDLE_FILE_INFORMATION> facts_of(const fs::path& path) {
  const Descriptor opened(open_handle(path, FILE_READ_ATTRIBUTES));
  BY_HANDLE_FILE_INFORMATION facts = {};
  return is_open(opened) && GetFileInformationByHandle(opened.get(), &facts) != 0 ? std::optional(facts) : std::nullopt;
}

std::int64_t from_halves(DWORD high, DWORD low) { return std::int64_t{high} << 32 | low; }

}  // namespace

fs::path whole_path(const fs::path& given, const fs::path& base, std::error_code& error) {
  const std::wstring name = win32::whole_name(win32::is_whole(given) ? given : base / given);
  error = name.empty() ? win32::error_of(ERROR_INVALID_NAME) : std::error_code();
  return win32::without_prefix(name);
}

fs::path real_path(const fs::path& path, std::error_code& error) {
  const Descriptor opened(open_handle(path, FILE_READ_ATTRIBUTES));
  error = is_open(opened) ? std::error_code() : win32::last_error();
  if (error) return {};
  const fs::path real = final_path(opened.get());
  return real.empty() ? whole_path(path, {}, error) : real;  // Some drivers of drives cannot tell.
}

bool is_there(const fs::path& path) { return facts_of(path).has_value(); }

bool is_name_taken(const fs::path& path) { return win32::is_there(path); }

bool is_folder(const fs::path& path) {
  const auto facts = facts_of(path);
  return facts && (facts->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

std::int64_t bytes_in_file(const fs::path& file) {
  const auto facts = facts_of(file);
  return facts ? from_halves(facts->nFileSizeHigh, facts->nFileSizeLow) : 0;
}

std::chrono::system_clock::time_point time_written(const fs::path& file) {
  using namespace std::chrono;
  const auto facts = facts_of(file);
  if (!facts) return {};
  const duration<std::int64_t, std::ratio<1, 10'000'000>> since_1601(
      from_halves(facts->ftLastWriteTime.dwHighDateTime, facts->ftLastWriteTime.dwLowDateTime));
  return time_point_cast<system_clock::duration>(sys_days(1601y / January / 1) + since_1601);
}

void touch(const fs::path& file) {
  const Descriptor opened(open_handle(file, FILE_WRITE_ATTRIBUTES));
  FILETIME now = {};
  GetSystemTimeAsFileTime(&now);
  if (is_open(opened)) SetFileTime(opened.get(), nullptr, nullptr, &now);
}

void remove_file(const fs::path& file, std::error_code& error) {
  const bool is_gone = DeleteFileW(win32::system_name(file).c_str()) != 0 || is_absence(GetLastError());
  error = is_gone ? std::error_code() : win32::last_error();
}

}  // namespace giz::core

#include "core/src/system/paths.hpp"

namespace giz::core {

fs::path whole_path(const fs::path& given, const fs::path& base, std::error_code& error) {
  return fs::absolute(base / given, error).lexically_normal();
}

fs::path real_path(const fs::path& path, std::error_code& error) { return fs::canonical(path, error); }

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_name_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::int64_t bytes_in_file(const fs::path& file) {
  std::error_code error;
  const std::uintmax_t bytes = fs::file_size(file, error);
  return error ? 0 : static_cast<std::int64_t>(bytes);
}

std::chrono::system_clock::time_point time_written(const fs::path& file) {
  std::error_code error;
  const fs::file_time_type time = fs::last_write_time(file, error);
  if (error) return {};
  return std::chrono::time_point_cast<std::chrono::system_clock::duration>(std::chrono::file_clock::to_sys(time));
}

void touch(const fs::path& file) {
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
}

void remove_file(const fs::path& file, std::error_code& error) { fs::remove(file, error); }

}  // namespace giz::core

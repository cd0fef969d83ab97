#include "core/src/kernels/disk_cache.hpp"

#include <algorithm>

#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"
#include "core/src/system/new_file.hpp"
#include "core/src/system/paths.hpp"
#include "core/src/system/shared_files.hpp"

namespace giz::core {
namespace {

constexpr std::string_view kernels_folder = "kernels", image_extension = ".kernel", source_prefix = "failed-";
constexpr std::int64_t largest_entry = 1 << 30;

/// The line before the image. The checksum covers the entry's name too, so a file that was renamed is no hit.
std::string header_for(const std::string& digest, std::string_view image) {
  return formatted("gizgpu kernel 1 {} {}\n", image.size(), digest_of({digest, image}));
}

/// It holds the disk space that the kernels take, so that no process need list them to keep the limit.
fs::path cache_size_file(const fs::path& cache) { return cache / kernels_folder / "size"; }

}  // namespace

DiskCache::DiskCache(const Settings& settings)
    : folder_(settings, kernels_folder),
      root_(settings.cache),
      limit_(settings.cache_limit < 0 ? INT64_MAX : settings.cache_limit) {}

std::optional<std::string> DiskCache::load(const std::string& digest) {
  if (!folder_.path()) return std::nullopt;
  const fs::path file = *folder_.path() / (digest + std::string(image_extension));
  try {
    // An image is code that will run, and the folder may have changed hands since it was checked.
    const std::optional<std::string> entry = read_file(file, largest_entry, Writers::this_user);
    if (!entry) return std::nullopt;
    const std::size_t header_size = entry->find('\n') + 1;
    std::string image = entry->substr(header_size);
    if (entry->compare(0, header_size, header_for(digest, image)) == 0) {
      touch(file);
      return image;
    }
    log_debug("{} is damaged", file.string());
  } catch (const GpuError& error) {
    log_debug("{}", error.what());
  }
  return std::nullopt;
}

void DiskCache::store(const std::string& digest, std::string_view image) {
  if (!folder_.path()) return;
  try {
    write(*folder_.path() / (digest + std::string(image_extension)), header_for(digest, image).append(image));
  } catch (const GpuError& error) {
    folder_.warn_of(error);
  }
}

std::optional<fs::path> DiskCache::keep_source(const std::string& name, std::string_view source) {
  try {
    if (folder_.path()) {
      fs::path file = *folder_.path() / (std::string(source_prefix) + name);
      write(file, source);
      return file;
    }
  } catch (const GpuError& error) {
    folder_.warn_of(error);
  }
  try {
    return write_temporary_file("-" + name, source);
  } catch (const GpuError&) {
    return std::nullopt;
  }
}

void DiskCache::write(const fs::path& file, std::string_view contents) const {
  // The folder may have been cleared away since it was checked.
  create_private_folder(*root_);
  create_private_folder(file.parent_path());
  SharedCounter used(cache_size_file(*root_));
  replace_file(file, contents, Durability::cached, Writers::this_user);
  // A file that was replaced or removed by hand still counts, which only brings the next measuring forward.
  const std::optional<std::int64_t> before = used.get();
  const std::int64_t added = disk_bytes_of(file).value_or(0);
  const std::int64_t most = limit_ - limit_ / 16;  // The rest is for the folder's own list of names.
  used.set(before && *before <= most - added ? *before + added : evict());
}

std::int64_t DiskCache::evict() const {
  std::vector<CachedFile> files = list_cached_files(*root_);
  std::ranges::sort(files, std::greater(), &CachedFile::last_use);
  const auto long_ago = std::chrono::system_clock::now() - std::chrono::hours(1);
  const std::int64_t room = limit_ - limit_ / 5;
  std::int64_t newer = 0, kept = 0;
  for (const CachedFile& file : files) {
    // Another process may still be writing a temporary file that is recent.
    const bool goes = is_temporary_name(file.path) ? file.last_use < long_ago : (newer += file.bytes) > room;
    if (std::error_code ignored; goes) remove_file(file.path, ignored);
    if (!goes) kept += file.bytes;
  }
  return kept;
}

void require_private_cache(const fs::path& cache) {
  for (const fs::path& folder : {cache, cache / kernels_folder})
    if (is_there(folder)) create_private_folder(folder);
}

std::vector<CachedFile> list_cached_files(const fs::path& cache) {
  std::vector<CachedFile> files;
  const auto add = [&](const fs::path& path, bool is_image) {
    if (const auto bytes = disk_bytes_of(path)) files.push_back({path, *bytes, time_written(path), is_image});
  };
  for (const fs::path& path : list_folder(cache / kernels_folder)) {
    const bool is_image = path.extension() == image_extension;
    if (is_image || is_temporary_name(path) || path.filename().string().starts_with(source_prefix)) add(path, is_image);
  }
  // What a process left that died while it saved tunings.
  for (const fs::path& path : list_folder(cache))
    if (is_temporary_name(path)) add(path, false);
  return files;
}

}  // namespace giz::core

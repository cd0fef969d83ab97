// What is the same on every system.
#include "core/src/system/new_file.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"

namespace giz::core {

void NewFile::write_at(std::int64_t offset, std::string_view bytes) {
  if (const std::error_code error = write_all(file_->get(), offset, bytes)) throw_system("write", path_, error);
  size_ = std::max<std::int64_t>(size_, offset + std::ssize(bytes));
}

void refuse_to_replace(const fs::path& file, std::string_view what_it_is) {
  throw_error(GpuError::Kind::file, "{}: is {}, and is left as it is.", file.string(), what_it_is);
}

bool is_temporary_name(const fs::path& file) { return file.extension() == temporary_extension; }

void replace_file(const fs::path& file, std::string_view contents, Durability durability, Writers writers) {
  NewFile replacement(file, writers);
  replacement.append(contents);
  replacement.commit(durability);
}

void save_file(const fs::path& file, std::span<const std::string_view> pieces) {
  NewFile saved(save_target(file));
  for (const std::string_view piece : pieces) saved.append(piece);
  saved.commit(Durability::flushed);
}

}  // namespace giz::core

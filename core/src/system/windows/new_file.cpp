#include "core/src/system/new_file.hpp"

#include <cstddef>
#include <cstring>
#include <random>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/paths.hpp"
#include "core/src/system/windows/access.hpp"

namespace giz::core {
namespace {

/// A doomed file goes with its last handle, even if the process is killed.
bool set_doomed(HANDLE file, bool is_doomed) {
  FILE_DISPOSITION_INFO disposition = {static_cast<BOOLEAN>(is_doomed)};
  return SetFileInformationByHandle(file, FileDispositionInfo, &disposition, sizeof disposition) != 0;
}

/// FILE_RENAME_INFO as Windows 10 has it, which older headers lack.
struct Renaming {
  static constexpr DWORD replaces = 1, even_if_open = 2;
  static constexpr int with_flags = 22;  // FileRenameInfoEx

  DWORD flags;
  HANDLE folder;
  DWORD name_bytes;
  wchar_t name[1];
};

/// Only NTFS can replace a file that is open, and only if its readers allow it, as ours do.
bool rename_over(HANDLE file, const std::wstring& name) {
  const auto name_bytes = static_cast<DWORD>(name.size() * sizeof(wchar_t));
  std::vector<std::byte> request(sizeof(Renaming) + name_bytes);
  const auto ask = [&](int kind, DWORD flags) {
    const Renaming head = {flags, nullptr, name_bytes, {}};
    std::memcpy(request.data(), &head, offsetof(Renaming, name));
    std::memcpy(request.data() + offsetof(Renaming, name), name.data(), name_bytes);
    return SetFileInformationByHandle(file, static_cast<FILE_INFO_BY_HANDLE_CLASS>(kind), request.data(),
                                      static_cast<DWORD>(request.size())) != 0;
  };
  return ask(Renaming::with_flags, Renaming::replaces | Renaming::even_if_open) ||
         ask(FileRenameInfo, Renaming::replaces);
}

bool may_be_in_use(DWORD error) { return error == ERROR_SHARING_VIOLATION || error == ERROR_ACCESS_DENIED; }

}  // namespace

NewFile::NewFile(fs::path path, Writers writers) : path_(std::move(path)) {
  Access access = writers == Writers::anyone ? Access::like(path_) : Access();
  SECURITY_ATTRIBUTES attributes = access.attributes();
  std::random_device random;
  fs::path name = path_.parent_path() / formatted("{:08x}{:08x}{}", random(), random(), temporary_extension);
  file_.emplace(CreateFileW(win32::system_name(name).c_str(), GENERIC_WRITE | DELETE, share_all, &attributes,
                            CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr));
  if (!is_open(*file_)) throw_last("write", path_);
  temporary_ = std::move(name);
  set_doomed(file_->get(), true);
}

NewFile::~NewFile() {
  if (!temporary_.empty()) set_doomed(file_->get(), true);
}

void NewFile::commit(Durability durability) {
  const HANDLE file = file_->get();
  if (durability == Durability::flushed && FlushFileBuffers(file) == 0) throw_last("write", path_);
  if (!set_doomed(file, false)) throw_last("write", path_);
  const std::wstring name = win32::system_name(path_);
  if (!patiently([&] { return rename_over(file, name); }, may_be_in_use)) {
    if (const DWORD error = GetLastError(); !may_be_in_use(error)) throw_system("write", path_, win32::error_of(error));
    refuse_to_replace(path_, "open in a program, or may not be replaced");
  }
  temporary_.clear();
  file_.reset();  // Most programs cannot open a file that another may still write.
}

fs::path save_target(const fs::path& file) {
  const Descriptor opened(open_handle(file, FILE_READ_ATTRIBUTES));
  if (!is_open(opened)) {
    if (!is_absence(GetLastError())) throw_last("write", file);
    if (is_name_taken(file)) refuse_to_replace(file, "a link that leads nowhere");
    return file;
  }
  // After a colon comes a stream of another file.
  const bool is_stream = file.filename().native().find(L':') != std::wstring::npos;
  if (is_stream || !size_of_file(opened.get())) refuse_to_replace(file, "not a regular file");
  if ((GetFileAttributesW(win32::system_name(file).c_str()) & FILE_ATTRIBUTE_READONLY) != 0)
    refuse_to_replace(file, "read-only");
  const Descriptor writable(open_handle(file, GENERIC_WRITE));
  if (!is_open(writable))
    refuse_to_replace(file, GetLastError() == ERROR_SHARING_VIOLATION ? "open in another program" : "read-only");
  const fs::path target = final_path(opened.get());
  return target.empty() ? file : target;
}

}  // namespace giz::core

#include "codegen/src/support/windows/win32.hpp"

#include "codegen/src/support/text.hpp"

namespace giz::win32 {
namespace {

namespace fs = std::filesystem;

constexpr std::wstring_view long_prefix = LR"(\\?\)", long_server_prefix = LR"(\\?\UNC\)", device_prefix = LR"(\\.\)";

/// The standard one gives its messages in the code page.
class WindowsErrors final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "windows"; }
  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    if (code == ERROR_DIRECTORY) return std::errc::not_a_directory;
    return std::system_category().default_error_condition(code);
  }
  [[nodiscard]] std::string message(int code) const override {
    wchar_t words[512];
    const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, code, 0,
                                        words, std::size(words), nullptr);
    std::string text = to_utf8({words, length});
    text.erase(text.find_last_not_of(" .\r\n") + 1);
    return text.empty() ? formatted("error {}", code) : text;
  }
};

bool is_separator(wchar_t letter) { return letter == L'\\' || letter == L'/'; }

}  // namespace

std::string to_utf8(std::wstring_view text) {
  std::string result(3 * text.size(), '\0');
  result.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), result.data(),
                                    static_cast<int>(result.size()), nullptr, nullptr));
  return result;
}

std::wstring to_wide(std::string_view text) {
  std::wstring result(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  result.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, result.data(), size));
  return result;
}

std::error_code error_of(DWORD code) {
  static const auto* const category = new WindowsErrors;  // Never destroyed: a file may be saved at exit.
  return {static_cast<int>(code), *category};
}

std::string variable(const char* name) {
  const std::wstring wide = to_wide(name);
  return to_utf8(text_from([&](wchar_t* to, DWORD size) { return GetEnvironmentVariableW(wide.c_str(), to, size); }));
}

// libstdc++ takes \\server\share for a folder of the current drive, so its `is_absolute` and `absolute` will not do.
bool is_whole(const fs::path& path) {
  const std::wstring& name = path.native();
  return path.is_absolute() || (name.size() > 2 && is_separator(name[0]) && is_separator(name[1]));
}

std::wstring whole_name(const fs::path& path) {
  return text_from([&](wchar_t* to, DWORD size) { return GetFullPathNameW(path.c_str(), size, to, nullptr); });
}

std::wstring system_name(const fs::path& path) {
  constexpr std::size_t longest_plain = MAX_PATH - 13;  // A folder must leave room for a short name in it.
  std::wstring name = whole_name(path);
  if (name.size() <= longest_plain || name.starts_with(long_prefix) || name.starts_with(device_prefix)) return name;
  return is_separator(name[0]) ? name.replace(0, 2, long_server_prefix) : name.insert(0, long_prefix);
}

fs::path without_prefix(const std::wstring& name) {
  if (name.starts_with(long_server_prefix)) return LR"(\\)" + name.substr(long_server_prefix.size());
  const bool has_drive = name.starts_with(long_prefix) && name.find(L':') == long_prefix.size() + 1;
  return has_drive ? name.substr(long_prefix.size()) : name;
}

bool is_there(const fs::path& path) { return GetFileAttributesW(system_name(path).c_str()) != INVALID_FILE_ATTRIBUTES; }

HMODULE load_library(const fs::path& file, std::error_code& error) {
  const bool is_bare = !file.has_parent_path();
  const std::wstring name = is_bare ? file.native() : system_name(file);
  const DWORD places = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  DWORD callers_mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &callers_mode);  // A damaged file would bring up a dialog.
  const HMODULE library = LoadLibraryExW(name.c_str(), nullptr, places);
  error = library == nullptr ? last_error() : std::error_code();
  SetThreadErrorMode(callers_mode, nullptr);
  return library;
}

std::string why_not_loaded(const fs::path& file, std::error_code error) {
  if (error.value() == ERROR_BAD_EXE_FORMAT) return "it is damaged, or is no DLL for this processor";
  if (error.value() != ERROR_MOD_NOT_FOUND) return error.message();
  if (!file.has_parent_path()) return "it, or a DLL that it needs, is neither beside the program nor in System32";
  return is_there(file) ? "a DLL that it needs is missing" : "there is no such file";
}

void* symbol_in(HMODULE library, const char* name) { return reinterpret_cast<void*>(GetProcAddress(library, name)); }

HMODULE module_holding(const void* code) {
  HMODULE holder = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     static_cast<const wchar_t*>(code), &holder);
  return holder;
}

fs::path file_of(HMODULE module) {
  if (module == nullptr) return {};
  return without_prefix(text_from([&](wchar_t* to, DWORD size) { return GetModuleFileNameW(module, to, size); }));
}

}  // namespace giz::win32

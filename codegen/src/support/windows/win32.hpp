// What the core and the plugins share of Windows' interface. Their own text is UTF-8, whatever the code page.
#pragma once

#include <windows.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace giz::win32 {

/// In both, what is not Unicode becomes U+FFFD.
[[nodiscard]] std::string to_utf8(std::wstring_view text);
[[nodiscard]] std::wstring to_wide(std::string_view text);

/// With its message in UTF-8, and fit to stand inside a sentence.
[[nodiscard]] std::error_code error_of(DWORD code);
[[nodiscard]] inline std::error_code last_error() { return error_of(GetLastError()); }

/// The text of a call that fills a buffer and gives the length, or else at least the buffer's size. Empty if it fails.
template <class Fill>
[[nodiscard]] std::wstring text_from(Fill fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

/// Empty if it is not set.
[[nodiscard]] std::string variable(const char* name);

/// Whether it names its drive or its server, so that the working directory has no say.
[[nodiscard]] bool is_whole(const std::filesystem::path& path);
/// Absolute and normal. Empty, with the last error set, if it cannot be a path.
[[nodiscard]] std::wstring whole_name(const std::filesystem::path& path);
/// What to hand a call: a long path gets the prefix \\?\, with which any program may use it.
[[nodiscard]] std::wstring system_name(const std::filesystem::path& path);
/// The reverse.
[[nodiscard]] std::filesystem::path without_prefix(const std::wstring& name);
/// A link that leads nowhere counts.
[[nodiscard]] bool is_there(const std::filesystem::path& path);

/// Loads a DLL for good. A bare name is sought beside the program and in the system's folder, never in the working
/// directory or on PATH. The DLLs that it needs may also lie beside it. Null, with the cause in `error`, if it fails.
[[nodiscard]] HMODULE load_library(const std::filesystem::path& file, std::error_code& error);
/// The words for such a failure. Windows has one error for a DLL that is missing and for one that needs a missing one.
[[nodiscard]] std::string why_not_loaded(const std::filesystem::path& file, std::error_code error);
[[nodiscard]] void* symbol_in(HMODULE library, const char* name);
/// The program or DLL that holds this code, which then stays loaded. Null if there is none.
[[nodiscard]] HMODULE module_holding(const void* code);
/// Empty for a null module.
[[nodiscard]] std::filesystem::path file_of(HMODULE module);

}  // namespace giz::win32

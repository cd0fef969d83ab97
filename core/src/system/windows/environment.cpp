#include "core/src/system/environment.hpp"

#include <memory>
#include <mutex>
#include <set>
#include <span>

#include "codegen/src/support/path_named.hpp"
#include "codegen/src/support/windows/win32.hpp"
#include "core/src/system/process.hpp"

namespace giz::core {
namespace {

/// Windows has its variables in UTF-16, so the texts that callers view are kept here.
std::string_view kept(std::string text) {
  struct Texts {
    std::mutex mutex;
    std::set<std::string> all;
  };
  Texts& texts = process_table<Texts>();
  const std::lock_guard lock(texts.mutex);
  return *texts.all.insert(std::move(text)).first;
}

std::optional<std::filesystem::path> folder_under(const char* name) {
  const std::filesystem::path folder = path_named(win32::variable(name));
  return win32::is_whole(folder) ? std::optional(folder / "gizgpu") : std::nullopt;
}

}  // namespace

std::string_view variable(const char* name) { return kept(win32::variable(name)); }

std::vector<std::string_view> all_variables() {
  const auto free = [](wchar_t* block) { FreeEnvironmentStringsW(block); };
  const std::unique_ptr<wchar_t, decltype(free)> block(GetEnvironmentStringsW(), free);
  std::vector<std::string_view> entries;
  for (const wchar_t* next = block.get(); next != nullptr && *next != L'\0';) {
    const std::wstring_view entry = next;
    next += entry.size() + 1;
    // A name is the same in any letter case.
    std::string text = win32::to_utf8(entry);
    for (char& letter : std::span(text).first(std::min(text.find('='), text.size())))
      if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    entries.push_back(kept(std::move(text)));
  }
  return entries;
}

std::optional<std::filesystem::path> user_cache_folder() { return folder_under(cache_variable); }

std::optional<std::filesystem::path> user_config_folder() { return folder_under("APPDATA"); }

}  // namespace giz::core

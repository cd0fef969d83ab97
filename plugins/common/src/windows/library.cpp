#include "plugins/common/src/library.hpp"

#include "codegen/src/support/text.hpp"
#include "codegen/src/support/windows/win32.hpp"
#include "plugins/common/src/llvm_clash.hpp"

namespace giz {

void* load_library(const std::string& file, std::string& failure) {
  const std::filesystem::path path = win32::to_wide(file);
  std::error_code error;
  const HMODULE library = win32::load_library(path, error);
  if (error) failure = formatted("{}: {}", file, win32::why_not_loaded(path, error));
  return library;
}

bool is_library_loaded(const std::string& file) {
  const std::filesystem::path path = win32::to_wide(file);
  return GetModuleHandleW((path.has_parent_path() ? win32::system_name(path) : path.native()).c_str()) != nullptr;
}

void* find_symbol(void* library, const char* name) { return win32::symbol_in(static_cast<HMODULE>(library), name); }

std::optional<std::string> library_holding(const void* code) {
  const std::filesystem::path file = win32::file_of(win32::module_holding(code));
  return file.empty() ? std::nullopt : std::optional(win32::to_utf8(file.native()));
}

struct VendorLibrary::Loaded {
  HMODULE library;
};

VendorLibrary::VendorLibrary(List<std::string> candidates) {
  bool found_one = false;
  for (const std::string& candidate : candidates) {
    const std::filesystem::path path = win32::to_wide(candidate);
    std::error_code error;
    if (const HMODULE library = win32::load_library(path, error)) {
      loaded_ = std::make_unique<Loaded>(Loaded{library});
      return;
    }
    // A file that is there and does not load says more than the names that are not there.
    const bool is_there = error.value() != ERROR_MOD_NOT_FOUND || (path.has_parent_path() && win32::is_there(path));
    if (failure_.empty() || (is_there && !found_one))
      failure_ = formatted("{}: {}", candidate, win32::why_not_loaded(path, error));
    found_one |= is_there;
  }
}

VendorLibrary::~VendorLibrary() = default;

std::string VendorLibrary::path() const { return win32::to_utf8(win32::file_of(loaded_->library).native()); }

VendorLibrary::AnyFunction VendorLibrary::find(const char* symbol) const {
  return reinterpret_cast<AnyFunction>(win32::symbol_in(loaded_->library, symbol));
}

// DLLs share no symbols.
std::optional<std::string> llvm_clash(const std::string& /*path*/) { return std::nullopt; }
std::optional<std::string> llvm_clash(const VendorLibrary& /*library*/) { return std::nullopt; }

}  // namespace giz

#include "plugins/common/src/library.hpp"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>
#include <filesystem>

namespace giz {

void* load_library(const std::string& file, std::string& failure) {
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) failure = dlerror();
  return library;
}

bool is_library_loaded(const std::string& file) {
  void* const library = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library != nullptr) dlclose(library);
  return library != nullptr;
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::optional<std::string> library_holding(const void* code) {
  Dl_info found = {};
  return dladdr(code, &found) != 0 ? std::optional<std::string>(found.dli_fname) : std::nullopt;
}

struct VendorLibrary::Loaded {
  boost::dll::shared_library library;
};

VendorLibrary::VendorLibrary(List<std::string> candidates) {
  namespace mode = boost::dll::load_mode;
  // Without search_system_folders, Boost looks for a bare name in the working directory.
  const auto flags = mode::search_system_folders | mode::rtld_now | static_cast<mode::type>(RTLD_NODELETE);
  auto attempt = std::make_unique<Loaded>();
  bool found_one = false;
  for (const std::string& candidate : candidates) {
    std::error_code error;
    attempt->library.load(candidate, flags, error);
    if (!error) {
      loaded_ = std::move(attempt);
      return;
    }
    const char* const reason = dlerror();
    const std::string words = reason != nullptr ? reason : candidate + ": " + error.message();
    // A file that is there and does not load says more than the names that are not there.
    const bool is_there = std::filesystem::path(candidate).has_parent_path() ? std::filesystem::exists(candidate, error)
                                                                             : !words.starts_with(candidate + ':');
    if (failure_.empty() || (is_there && !found_one)) failure_ = words;
    found_one |= is_there;
  }
}

VendorLibrary::~VendorLibrary() = default;

std::string VendorLibrary::path() const {
  std::error_code ignored;
  return loaded_->library.location(ignored).string();
}

VendorLibrary::AnyFunction VendorLibrary::find(const char* symbol) const {
  return loaded_->library.has(symbol) ? &loaded_->library.get<void()>(symbol) : nullptr;
}

}  // namespace giz

#include "plugins/common/src/library.hpp"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>
#include <filesystem>

namespace giz {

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

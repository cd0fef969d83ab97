// A page is one module, and loads no other.
#include "core/src/system/shared_objects.hpp"

#include "codegen/src/support/fail.hpp"

namespace giz::core {
namespace {

constexpr std::string_view no_libraries = "a page loads no shared library";

}  // namespace

const plugin::Entry* load_plugin_entry(const std::filesystem::path& /*file*/) { throw_unavailable("{}", no_libraries); }

void* load_global_library(const std::string& /*name*/, std::string& failure) {
  failure = no_libraries;
  return nullptr;
}

void* symbol_in(void* /*library*/, const char* /*name*/) { return nullptr; }

std::filesystem::path file_holding(const void* /*code*/) { return {}; }

const std::filesystem::path& folder_of_core() {
  static const std::filesystem::path none;
  return none;
}

std::vector<std::filesystem::path> library_folders_of_core() { return {}; }

}  // namespace giz::core

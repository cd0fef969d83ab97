// A plugin from a later release of this interface, which would write fields that the core has no room for.
#include <giz/plugin/entry.hpp>

#include <cstdlib>

using namespace giz::plugin;

extern "C" const Entry* giz_plugin_entry() {
  static constexpr Entry entry = {.built_for_revision = interface_revision + 1,
                                  .start = [](const Host&) noexcept -> Plugin* { std::abort(); }};
  return &entry;
}

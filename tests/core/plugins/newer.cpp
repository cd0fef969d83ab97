// A plugin from a later release.
#include <giz/plugin.hpp>

extern "C" const giz::plugin::Entry* giz_plugin_entry() {
  static constexpr giz::plugin::Entry entry = {.built_for_interface = 99};
  return &entry;
}

// A plugin file whose driver lives in the test program, where the tests can steer and watch it.
#include <dlfcn.h>
#include <giz/plugin.hpp>

using giz::plugin::Entry;

extern "C" const Entry* giz_plugin_entry() {
  static const Entry entry = {.start = reinterpret_cast<decltype(Entry::start)>(dlsym(RTLD_DEFAULT, "giz_start_mock"))};
  return &entry;
}

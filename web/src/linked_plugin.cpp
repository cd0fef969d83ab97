// A page loads no plugin file, so the one that it needs is linked into every program.
#include <giz/gpu.hpp>
#include <giz/plugin.hpp>

extern "C" const giz::plugin::Entry* giz_plugin_entry();

// The link exports this name, since it runs the constructors only of objects that are reached.
extern "C" const bool giz_webgpu_is_linked = (giz::link_plugin("webgpu", *giz_plugin_entry()), true);

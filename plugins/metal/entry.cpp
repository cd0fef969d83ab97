// The metal plugin's one exported symbol.
#include "plugins/metal/src/plugin.hpp"

GIZ_EXPORT_PLUGIN(giz::metal::MetalPlugin)

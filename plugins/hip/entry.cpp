// The hip plugin's one exported symbol.
#include "plugins/hip/src/plugin.hpp"

GIZ_EXPORT_PLUGIN(giz::hip::HipPlugin)

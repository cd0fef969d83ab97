// The check plugin's one exported symbol.
#include "plugins/check/src/plugin.hpp"

GIZ_EXPORT_PLUGIN(giz::check::CheckPlugin)

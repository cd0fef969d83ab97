// The plugin's one exported symbol.
#include "plugin.hpp"

GIZ_EXPORT_PLUGIN(example::Plugin)

// The cpu plugin's one exported symbol.
#include "plugins/cpu/src/plugin.hpp"

GIZ_EXPORT_PLUGIN(giz::cpu::CpuPlugin)

// The webgpu plugin's one exported symbol.
#include "plugins/webgpu/src/plugin.hpp"

GIZ_EXPORT_PLUGIN(giz::webgpu::WebGpuPlugin)

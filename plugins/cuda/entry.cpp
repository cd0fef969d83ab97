// The cuda plugin's one exported symbol.
#include "plugins/cuda/src/plugin.hpp"

GIZ_EXPORT_PLUGIN(giz::cuda::CudaPlugin)

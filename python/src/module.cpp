#include "python/src/bindings.hpp"

NB_MODULE(_core, module) {
  using namespace giz::python;
  // Python does not free all that it holds at exit, as in a daemon thread's frames.
  nb::set_leak_warnings(false);
  bind_errors(module);
  bind_dtypes(module);
  bind_devices(module);
  bind_queues(module);
  bind_group(module);
  bind_array(module);
  bind_elementwise(module);
  bind_functions(module);
  bind_statistics(module);
  bind_indexing(module);
  bind_products(module);
  bind_attention(module);
  bind_layers(module);
  bind_files(module);
  bind_dlpack(module);
  bind_kernels(module);
}

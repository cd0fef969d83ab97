# Every setting of release 0.1.0, in each of the forms that it reads. This file never changes.
device: check:sm_90
plugin_path: [plugins, ~/gpu plugins]
cache: "caché"
cache_limit: 1.5 GB
GIZLANG_GPU_SOURCES: /var/tmp/sources
Memory-Limit: 80%
pool_limit: 512MiB
pool: off
tune: no
exact: true
log: warning
check:
  compute_units: 3
cpu.threads: 2
cuda_library: /opt/cuda/libcuda.so.1

# The settings that release 0.2.0 adds to those of 0.1.0. This file never changes.
device: check:sm_90
bundle: shipped/app.gizbundle
proof: always
mpi_library: /opt/mpi/libmpi.so.12
webgpu:
  matrices: off

# What the libraries are built with. None of it shows in a public header.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_path(GIZGPU_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(GIZGPU_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

add_executable(bench_webgpu ../cuda/sweep/shapes.cpp)
giz_configure_target(bench_webgpu .)
target_link_libraries(bench_webgpu PRIVATE giz::conformance)

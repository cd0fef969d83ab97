add_executable(bench_cpu)
giz_configure_target(bench_cpu side)
target_link_libraries(bench_cpu PRIVATE giz::tensor Threads::Threads)

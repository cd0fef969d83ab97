find_package(benchmark REQUIRED)

add_executable(bench_host)
giz_configure_target(bench_host .)
target_link_libraries(bench_host PRIVATE giz::tensor benchmark::benchmark)

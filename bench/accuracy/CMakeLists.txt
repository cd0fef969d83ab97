add_executable(bench_accuracy)
giz_configure_target(bench_accuracy .)
target_link_libraries(bench_accuracy PRIVATE giz::core Boost::program_options Threads::Threads)

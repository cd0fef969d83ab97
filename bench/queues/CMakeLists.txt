add_executable(bench_queues)
giz_configure_target(bench_queues .)
target_link_libraries(bench_queues PRIVATE giz::tensor ${CMAKE_DL_LIBS})

add_executable(bench_driver)
giz_configure_target(bench_driver driver)
target_link_libraries(bench_driver PRIVATE giz::conformance Threads::Threads ${CMAKE_DL_LIBS})

add_executable(bench_sweep)
giz_configure_target(bench_sweep sweep)
target_link_libraries(bench_sweep PRIVATE giz::conformance ${CMAKE_DL_LIBS})

add_executable(bench_attention)
giz_configure_target(bench_attention attention)
target_link_libraries(bench_attention PRIVATE giz::conformance)

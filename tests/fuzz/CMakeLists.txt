giz_add_tests(fuzz targets replay LINK giz::tensor)
set_property(SOURCE replay/replay_test.cpp PROPERTY COMPILE_DEFINITIONS
  GIZGPU_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

# Only ./dev fuzz builds it, with clang.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
giz_configure_target(fuzzer targets)
target_link_libraries(fuzzer PRIVATE giz::tensor)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

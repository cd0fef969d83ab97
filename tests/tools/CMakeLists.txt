# Tests that use gizgpu beside other people's tools, on a real GPU.

add_executable(planted_overrun planted_overrun.cpp)
giz_configure_target(planted_overrun)
target_link_libraries(planted_overrun PRIVATE giz::core)

# A distribution's static yaml-cpp cannot go into a shared object.
if(NOT GIZGPU_STATIC_DEPENDENCIES)
  add_library(dlpack_bridge MODULE dlpack_bridge.cpp)
  giz_configure_target(dlpack_bridge)
  target_link_libraries(dlpack_bridge PRIVATE giz::tensor)
  set_target_properties(dlpack_bridge PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

giz_add_script_test(tools.sanitizer tools.py Sanitizer)
giz_add_script_test(tools.machine_code tools.py MachineCode)
giz_add_script_test(tools.pytorch tools.py PyTorch)
set_tests_properties(tools.sanitizer tools.machine_code tools.pytorch PROPERTIES LABELS gpu)

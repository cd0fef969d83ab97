giz_add_tests(input . LINK giz::tensor)
add_dependencies(test_input giz_plugins)
set_property(SOURCE released_test.cpp PROPERTY COMPILE_DEFINITIONS GIZGPU_RELEASED="${CMAKE_CURRENT_SOURCE_DIR}/released")

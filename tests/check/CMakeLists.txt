giz_add_tests(check . LINK giz::tensor giz_check_parts)
add_dependencies(test_check giz_plugin_check giz_plugin_cuda)
target_compile_definitions(test_check PRIVATE GIZ_OPTIMIZED_BUILD=$<CONFIG:Release>)

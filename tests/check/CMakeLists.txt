giz_add_tests(check . LINK giz::tensor giz_check_parts)
add_dependencies(test_check giz_plugin_check giz_plugin_cuda giz_plugin_hip)

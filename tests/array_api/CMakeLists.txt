giz_add_tests(array_api . LINK giz::tensor)
add_dependencies(test_array_api giz_plugin_cpu giz_plugin_check giz_plugin_cuda)

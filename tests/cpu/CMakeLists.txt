giz_add_tests(cpu . LINK giz_cpu_parts giz::conformance)
add_dependencies(test_cpu giz_plugin_cpu giz_plugin_check)

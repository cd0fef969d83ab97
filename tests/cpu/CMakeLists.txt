giz_add_tests(cpu . LINK giz_cpu_parts)

giz_add_tests(interpreter . LINK giz::codegen)

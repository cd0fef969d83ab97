giz_add_tests(types . LINK giz::codegen)

giz_add_tests(math . LINK giz::codegen)

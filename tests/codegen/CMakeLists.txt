giz_add_tests(codegen . LINK giz::codegen)

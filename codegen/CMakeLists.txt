giz_add_library(codegen)

giz_add_library(codegen)
# The one source that holds fmt's formatter. The others then parse only its declarations.
set_property(SOURCE src/support/text.cpp PROPERTY COMPILE_DEFINITIONS FMT_HEADER_ONLY)

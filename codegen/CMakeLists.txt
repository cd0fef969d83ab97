giz_add_library(codegen)
# The one source that holds fmt's formatter. The others then parse only its declarations.
set_source_files_properties(src/support/text.cpp PROPERTIES
  COMPILE_DEFINITIONS FMT_HEADER_ONLY SKIP_PRECOMPILE_HEADERS ON)
giz_optimize_barely(giz_codegen build llvm lower math source)
if(MINGW)
  giz_link_system_math(giz_codegen)
endif()

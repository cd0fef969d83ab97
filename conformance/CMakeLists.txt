giz_add_library(conformance)
giz_compile_apart(src/cases/*.cpp)
target_link_libraries(giz_conformance PUBLIC giz::tensor PRIVATE Threads::Threads)
giz_optimize_moderately(giz_conformance)

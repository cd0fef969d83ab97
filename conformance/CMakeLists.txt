giz_add_library(conformance)
target_link_libraries(giz_conformance PUBLIC giz::tensor PRIVATE Threads::Threads)

giz_add_library(conformance)
target_link_libraries(giz_conformance PUBLIC giz::codegen giz::plugin $<TARGET_NAME_IF_EXISTS:giz::core> $<TARGET_NAME_IF_EXISTS:giz::tensor>)

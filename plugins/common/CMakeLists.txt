# What the shipped plugins share. Each links its own hidden copy.
add_library(giz_plugin_common STATIC)
giz_configure_target(giz_plugin_common src)
target_link_libraries(giz_plugin_common PUBLIC giz::plugin giz::codegen Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(giz_plugin_common SYSTEM PRIVATE ${Boost_INCLUDE_DIRS} PUBLIC ${GIZGPU_XXHASH_INCLUDE_DIR})

# What the shipped plugins share. Each links its own hidden copy.
add_library(giz_plugin_common STATIC)
if(EMSCRIPTEN) # The rest loads libraries.
  giz_configure_target(giz_plugin_common)
  target_sources(giz_plugin_common PRIVATE
    src/failure.cpp src/settings.cpp src/shipped_plugin.cpp src/posix/fork.cpp src/posix/physical_memory.cpp)
else()
  giz_configure_target(giz_plugin_common src)
endif()
target_link_libraries(giz_plugin_common PUBLIC giz::plugin giz::codegen Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(giz_plugin_common SYSTEM PRIVATE ${Boost_INCLUDE_DIRS} PUBLIC ${GIZGPU_XXHASH_INCLUDE_DIR})

add_library(giz_plugin INTERFACE)
add_library(giz::plugin ALIAS giz_plugin)
set_target_properties(giz_plugin PROPERTIES EXPORT_NAME plugin)
target_compile_features(giz_plugin INTERFACE cxx_std_20)
target_include_directories(giz_plugin INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/codegen/include>)

giz_add_library(core)
target_link_libraries(giz_core PUBLIC giz::codegen PRIVATE giz::yaml Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(giz_core SYSTEM PRIVATE ${Boost_INCLUDE_DIRS} ${GIZGPU_XXHASH_INCLUDE_DIR})
set_property(SOURCE src/plugins/catalog.cpp PROPERTY COMPILE_DEFINITIONS
  GIZGPU_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}" GIZGPU_INSTALLED_PLUGINS="${CMAKE_INSTALL_FULL_LIBDIR}/gizgpu")
giz_optimize_moderately(giz_core)
giz_optimize_barely(giz_core plugins settings tooling tuning)

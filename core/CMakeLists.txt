add_library(giz_plugin INTERFACE)
add_library(giz::plugin ALIAS giz_plugin)
set_target_properties(giz_plugin PROPERTIES EXPORT_NAME plugin)
target_compile_features(giz_plugin INTERFACE cxx_std_20)
target_include_directories(giz_plugin INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/codegen/include>)

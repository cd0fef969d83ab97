# Functions for those who build or ship plugins.

# giz_add_plugin(NAME SOURCES...) makes the target giz_plugin_NAME: libgiz_plugin_NAME.so, with one exported symbol.
function(giz_add_plugin name)
  set(target giz_plugin_${name})
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE giz::plugin)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-exported_symbol,_giz_plugin_entry LINKER:-dead_strip)
  else()
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin_exports.map
      LINKER:--gc-sections LINKER:--no-undefined)
  endif()
endfunction()

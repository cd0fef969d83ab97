# Functions for those who build or ship plugins.

# giz_add_plugin(NAME SOURCES...) makes the target giz_plugin_NAME, also called giz::plugin_NAME:
# libgiz_plugin_NAME.so, with one exported symbol.
function(giz_add_plugin name)
  set(target giz_plugin_${name})
  add_library(${target} MODULE ${ARGN})
  add_library(giz::plugin_${name} ALIAS ${target})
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

# giz_copy_plugins(TARGET [NAMES...]) copies gizgpu's plugins, or those named, to the folder gizgpu/ beside a program or
# shared library, which finds them there. Call it in the folder that made the target.
function(giz_copy_plugins target)
  get_property(known GLOBAL PROPERTY GIZGPU_PLUGIN_NAMES)
  set(names ${ARGN})
  if(NOT names)
    set(names ${known})
  endif()
  set(folder $<TARGET_FILE_DIR:${target}>/gizgpu)
  foreach(name IN LISTS names)
    if(NOT TARGET giz::plugin_${name})
      list(JOIN known ", " known)
      message(FATAL_ERROR "giz_copy_plugins: there is no plugin named ${name}. There are: ${known}")
    endif()
    set(file $<TARGET_FILE:giz::plugin_${name}>)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
      COMMAND ${CMAKE_COMMAND} -E copy_if_different ${file} ${folder})
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${file})
  endforeach()
endfunction()

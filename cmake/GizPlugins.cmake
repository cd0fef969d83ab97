# Functions for those who build or ship plugins.

# giz_add_plugin(NAME SOURCES...) makes the target giz_plugin_NAME, also called giz::plugin_NAME:
# libgiz_plugin_NAME.so or giz_plugin_NAME.dll, with one exported symbol.
function(giz_add_plugin name)
  set(target giz_plugin_${name})
  add_library(${target} MODULE ${ARGN})
  add_library(giz::plugin_${name} ALIAS ${target})
  target_link_libraries(${target} PRIVATE giz::plugin)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(WIN32)
    set_target_properties(${target} PROPERTIES PREFIX "")
    target_link_options(${target} PRIVATE $<$<BOOL:${MINGW}>:-static>)
  elseif(APPLE)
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
  if(EMSCRIPTEN) # Its one plugin is linked in.
    return()
  endif()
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

# giz_add_bundle(TARGET FOR targets... [RUN args...] [DTYPES dtypes...] [CORES counts...] [ADD bundles...] [DRY]) makes
# the bundle beside a program or shared library whenever that is built, with `gizgpu bundle`. RUN runs the program
# itself, in the current source folder. Call it in the folder that made the target, after giz_copy_plugins.
function(giz_add_bundle target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DRY" "" "FOR;RUN;DTYPES;CORES;ADD")
  if(NOT TARGET giz::gizgpu)
    message(FATAL_ERROR "giz_add_bundle needs the gizgpu command: set GIZGPU_COMMAND to ON before adding gizgpu")
  endif()
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "giz_add_bundle: `${arg_UNPARSED_ARGUMENTS}` follows none of FOR, RUN, DTYPES, CORES and ADD")
  endif()
  list(TRANSFORM arg_FOR PREPEND --target=)
  list(TRANSFORM arg_DTYPES PREPEND --dtype=)
  list(TRANSFORM arg_CORES PREPEND --cores=)
  set(words ${arg_FOR} ${arg_DTYPES} ${arg_CORES})
  foreach(file IN LISTS arg_ADD)
    cmake_path(ABSOLUTE_PATH file)
    list(APPEND words --add=${file})
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${file})
  endforeach()
  if(arg_DRY)
    list(APPEND words --dry)
  endif()
  if(DEFINED arg_RUN OR RUN IN_LIST arg_KEYWORDS_MISSING_VALUES)
    list(APPEND words -- $<TARGET_FILE:${target}> ${arg_RUN})
  endif()
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND giz::gizgpu bundle --out=$<TARGET_FILE:${target}>.gizbundle ${words})
endfunction()

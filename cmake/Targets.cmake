# How this project's own targets are built.

include(${CMAKE_CURRENT_LIST_DIR}/FastBuilds.cmake)

# Programs and plugins lie as they do in an install, so that the one finds the other.
set(GIZGPU_PROGRAM_DIR ${PROJECT_BINARY_DIR}/bin)
if(WIN32)
  include(${CMAKE_CURRENT_LIST_DIR}/windows/Windows.cmake)
  set(GIZGPU_PLUGIN_DIR ${GIZGPU_PROGRAM_DIR}/gizgpu)
  set(GIZGPU_OTHER_SYSTEMS "posix|browser")
elseif(EMSCRIPTEN)
  include(${CMAKE_CURRENT_LIST_DIR}/Browser.cmake)
  set(GIZGPU_OTHER_SYSTEMS "windows|native")
else()
  set(GIZGPU_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/gizgpu)
  set(GIZGPU_OTHER_SYSTEMS "windows|browser")
endif()

function(giz_set_compiler_flags target)
  if(MSVC)
    target_compile_options(${target} PRIVATE /utf-8 /permissive- /Zc:preprocessor /bigobj /fp:precise)
    return()
  endif()
  # Programs too are -fPIC, since a precompiled header fits one choice. A source's name is the same in every clone.
  target_compile_options(${target} PRIVATE "$<$<NOT:$<BOOL:${EMSCRIPTEN}>>:-fPIC;-pthread>" -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
  # Results must not depend on whether the host compiler fuses a multiply with an add.
  target_compile_options(${target} PRIVATE
    -ffp-contract=off $<$<NOT:$<BOOL:${MINGW}>>:-ffunction-sections> -Wall -Wextra -Wpedantic -Wshadow -Wimplicit-fallthrough)
  # GCC 12 sees overlapping and endless copies in std::string's operator+ where there are none.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-stringop-overflow -Wno-array-bounds)
  endif()
  if(MINGW)
    target_compile_options(${target} PRIVATE -Wa,-mbig-obj)
    target_link_options(${target} PRIVATE -static) # Windows has none of the compiler's DLLs.
  endif()
endfunction()

# Of folders named posix and windows, or native and browser, it takes those for this system. Emscripten has most of
# POSIX, so a source in browser/ replaces only its namesake in posix/.
function(giz_add_sources_under target)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "/(${GIZGPU_OTHER_SYSTEMS})/[^/]*$")
    set(replaced ${sources})
    list(FILTER replaced INCLUDE REGEX "/browser/[^/]*$")
    list(TRANSFORM replaced REPLACE "/browser/([^/]*)$" "/posix/\\1")
    list(REMOVE_ITEM sources "" ${replaced})
    target_sources(${target} PRIVATE ${sources})
    list(TRANSFORM sources REPLACE "/[^/]*$" "" OUTPUT_VARIABLE parents)
    list(REMOVE_DUPLICATES parents)
    foreach(parent IN LISTS parents)
      giz_batch_sources(${parent})
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${GIZGPU_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
endfunction()

# Gives a target the sources under the listed folders, the warnings, and the private headers.
function(giz_configure_target target)
  if(ARGN)
    giz_add_sources_under(${target} ${ARGN})
    set_target_properties(${target} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM giz_precompiled)
  endif()
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    RUNTIME_OUTPUT_DIRECTORY ${GIZGPU_PROGRAM_DIR}
    COMPILE_WARNING_AS_ERROR ${GIZGPU_WARNINGS_AS_ERRORS})
  giz_set_compiler_flags(${target})
  get_target_property(type ${target} TYPE)
  if(WIN32 AND type STREQUAL "EXECUTABLE")
    target_link_libraries(${target} PRIVATE giz_windows_program)
  endif()
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE
    $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE BOOST_DLL_USE_STD_FS)
endfunction()

giz_add_precompiled(giz_precompiled)

# The static library giz::NAME, from the current folder's src/ and include/.
function(giz_add_library name)
  add_library(giz_${name} STATIC)
  add_library(giz::${name} ALIAS giz_${name})
  set_target_properties(giz_${name} PROPERTIES EXPORT_NAME ${name})
  giz_configure_target(giz_${name} src)
  target_include_directories(giz_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
endfunction()

# A shipped plugin. All of it but entry.cpp is also the static library giz_NAME_parts, which its tests link.
function(giz_add_shipped_plugin name)
  add_library(giz_${name}_parts STATIC)
  giz_configure_target(giz_${name}_parts src)
  target_link_libraries(giz_${name}_parts PUBLIC giz_plugin_common)
  target_include_directories(giz_${name}_parts SYSTEM PRIVATE ${Boost_INCLUDE_DIRS})

  if(EMSCRIPTEN)
    add_library(giz_plugin_${name} STATIC entry.cpp)
  else()
    giz_add_plugin(${name} entry.cpp)
  endif()
  giz_configure_target(giz_plugin_${name})
  target_link_libraries(giz_plugin_${name} PRIVATE giz_${name}_parts)
  set_target_properties(giz_plugin_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${GIZGPU_PLUGIN_DIR}" EXPORT_NAME plugin_${name})
  set_property(GLOBAL APPEND PROPERTY GIZGPU_PLUGIN_NAMES ${name})
endfunction()

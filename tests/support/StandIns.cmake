# Building what stands in for a vendor's driver, and plugins with faults for it to find.

# giz_add_stand_in(NAME TYPE FOLDER [BESIDE OTHER]) makes the library stand_in_NAME from the folder's sources. It lies in
# lib/stand_in_NAME, or with OTHER: apart from all that is installed, and not under the real library's name.
function(giz_add_stand_in name type folder)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "BESIDE" "")
  if(NOT arg_BESIDE)
    set(arg_BESIDE ${name})
  endif()
  add_library(stand_in_${name} ${type})
  giz_configure_target(stand_in_${name} ${folder})
  set_target_properties(stand_in_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stand_in_${arg_BESIDE} BUILD_RPATH_USE_ORIGIN ON)
  if(WIN32) # With no run path, it lies beside the programs.
    set_target_properties(stand_in_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${GIZGPU_PROGRAM_DIR})
  endif()
endfunction()

# Builds a shipped plugin again, into lib/stand_in_PLUGIN/FAULT, with `wrong` in place of `right` in one of its sources.
function(giz_plant_fault plugin fault source right wrong)
  set(source ${PROJECT_SOURCE_DIR}/plugins/${plugin}/src/${source})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} original)
  string(REPLACE "${right}" "${wrong}" faulty "${original}")
  if(faulty STREQUAL original)
    message(SEND_ERROR "${source} no longer holds `${right}`, where the fault ${fault} is planted")
  endif()
  file(CONFIGURE OUTPUT planted/${fault}.cpp CONTENT "@faulty@" @ONLY)

  # The linker then has no need of that source's object in the library of the plugin's parts.
  set_property(SOURCE ${source} TARGET_DIRECTORY giz_${plugin}_parts PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  set(target giz_plugin_${plugin}_${fault})
  giz_add_plugin(${plugin}_${fault}
    ${CMAKE_CURRENT_BINARY_DIR}/planted/${fault}.cpp $<TARGET_OBJECTS:giz_plugin_${plugin}>)
  giz_configure_target(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE giz_${plugin}_parts)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME giz_plugin_${plugin} EXPORT_COMPILE_COMMANDS OFF
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stand_in_${plugin}/${fault})
endfunction()

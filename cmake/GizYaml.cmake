# yaml-cpp is the one library that users of the static core link too. So the build and the package both find it here.

# Makes the target giz::yaml, unless there is no yaml-cpp of that kind.
function(giz_find_yaml static)
  if(TARGET giz::yaml)
    return()
  endif()
  if(static)
    find_library(GIZGPU_YAML_ARCHIVE ${CMAKE_STATIC_LIBRARY_PREFIX}yaml-cpp${CMAKE_STATIC_LIBRARY_SUFFIX})
    find_path(GIZGPU_YAML_INCLUDE_DIR yaml-cpp/yaml.h)
    if(GIZGPU_YAML_ARCHIVE AND GIZGPU_YAML_INCLUDE_DIR)
      add_library(giz::yaml INTERFACE IMPORTED)
      target_link_libraries(giz::yaml INTERFACE ${GIZGPU_YAML_ARCHIVE})
      target_include_directories(giz::yaml INTERFACE ${GIZGPU_YAML_INCLUDE_DIR})
    endif()
  else()
    find_package(yaml-cpp QUIET)
    if(yaml-cpp_FOUND)
      add_library(giz::yaml INTERFACE IMPORTED)
      # The target has had a namespace since 0.8.
      target_link_libraries(giz::yaml INTERFACE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
    endif()
  endif()
endfunction()

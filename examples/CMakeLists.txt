if(EMSCRIPTEN)
  add_subdirectory(web)
  return()
endif()

# NAME.cpp is the program example_NAME, which `./dev run NAME` runs. They use the public headers alone.
foreach(name IN ITEMS tour feed_forward gathered_product)
  add_executable(example_${name} ${name}.cpp)
  giz_configure_target(example_${name})
  target_link_libraries(example_${name} PRIVATE giz::tensor Boost::program_options)
endforeach()

# The folder NAME is such a program too. These run models, and need libraries that nothing else does.
find_package(CURL 7.85 QUIET)
foreach(library IN ITEMS utf8proc onig)
  set(names ${library})
  if(GIZGPU_STATIC_DEPENDENCIES)
    set(names lib${library}.a)
  endif()
  find_library(GIZGPU_${library}_LIBRARY ${names})
endforeach()
find_path(GIZGPU_utf8proc_INCLUDE_DIR utf8proc.h)
find_path(GIZGPU_onig_INCLUDE_DIR oniguruma.h)
if(NOT (CURL_FOUND AND GIZGPU_utf8proc_LIBRARY AND GIZGPU_onig_LIBRARY))
  message(STATUS "The examples embed and generate are left out: they need libcurl 7.85, utf8proc and Oniguruma")
  return()
endif()

add_library(giz_examples_common STATIC)
giz_configure_target(giz_examples_common common)
target_include_directories(giz_examples_common SYSTEM PRIVATE ${GIZGPU_utf8proc_INCLUDE_DIR} ${GIZGPU_onig_INCLUDE_DIR})
target_link_libraries(giz_examples_common
  PUBLIC giz::tensor nlohmann_json::nlohmann_json
  PRIVATE Boost::program_options CURL::libcurl ${GIZGPU_utf8proc_LIBRARY} ${GIZGPU_onig_LIBRARY})

foreach(name IN ITEMS embed generate)
  add_executable(example_${name})
  giz_configure_target(example_${name} ${name})
  target_link_libraries(example_${name} PRIVATE giz_examples_common)
  # A test links the other sources' objects.
  set_property(SOURCE ${name}/main.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endforeach()
target_include_directories(example_generate SYSTEM PRIVATE ${GIZGPU_XXHASH_INCLUDE_DIR})

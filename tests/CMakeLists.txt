include(support/StandIns.cmake)
find_package(Python3 3.9 COMPONENTS Interpreter)

set(user_cache $ENV{XDG_CACHE_HOME})
if(NOT user_cache)
  set(user_cache $ENV{HOME}/.cache)
endif()
set(GIZGPU_CONDA_DIR ${user_cache}/gizgpu-dev/conda CACHE PATH "Where ./dev installs other vendors' parts for the tests")

# For code that is long and runs once, such as test bodies: optimising it costs more than it saves.
function(giz_leave_unoptimised target)
  target_compile_options(${target} PRIVATE -O0)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:GTest::gtest,INTERFACE_COMPILE_DEFINITIONS>)
  target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:GTest::gtest,INTERFACE_COMPILE_OPTIONS>)
  set_target_properties(${target} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM giz_precompiled_for_tests)
endfunction()

# The exceptions in such a target: what runs for each thread of a kernel.
function(giz_optimise_sources)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# giz_add_tests(NAME FOLDERS... [GPU_ONLY] LINK libraries... [NOT_ON_WINDOWS patterns...] [NOT_UNDER_QEMU patterns...])
# makes the program test_NAME from the folders' sources. Its suites whose names start with "Gpu" need real hardware, skip
# without it, and carry the label `gpu`.
function(giz_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GPU_ONLY" "" "LINK;NOT_ON_WINDOWS;NOT_UNDER_QEMU")
  add_executable(test_${name})
  giz_configure_target(test_${name} ${arg_UNPARSED_ARGUMENTS})
  giz_leave_unoptimised(test_${name})
  target_link_libraries(test_${name} PRIVATE ${arg_LINK} GTest::gtest_main)
  set(left_out Gpu*)
  if(WIN32)
    list(APPEND left_out ${arg_NOT_ON_WINDOWS})
  elseif(CMAKE_CROSSCOMPILING)
    list(APPEND left_out ${arg_NOT_UNDER_QEMU})
  endif()
  list(JOIN left_out ":" left_out)
  if(NOT arg_GPU_ONLY)
    add_test(NAME ${name} COMMAND test_${name} --gtest_filter=-${left_out} --gtest_brief=1)
  endif()
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  # One by one, so that ctest shows each skip as a skip.
  gtest_discover_tests(test_${name} TEST_FILTER Gpu* DISCOVERY_TIMEOUT 60 PROPERTIES LABELS gpu)
endfunction()

# giz_add_script_test(NAME SCRIPT [TESTS...]) runs Python tests, which use the built programs as a user would.
function(giz_add_script_test name script)
  if(NOT Python3_FOUND)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "needs Python 3.9")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "needs Python")
    return()
  endif()
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set(variables PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support GIZGPU_BUILD=${PROJECT_BINARY_DIR}
    GIZGPU_CMAKE=${CMAKE_COMMAND} GIZGPU_CXX=${CMAKE_CXX_COMPILER} GIZGPU_CONDA_DIR=${GIZGPU_CONDA_DIR})
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  list(APPEND variables "GIZGPU_EMULATOR=${emulator}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${variables}")
endfunction()

# Gives the lint a compile command for a source that only another project builds.
function(giz_list_for_lint name source library)
  add_library(lint_${name} OBJECT EXCLUDE_FROM_ALL ${source})
  giz_configure_target(lint_${name})
  target_link_libraries(lint_${name} PRIVATE ${library})
endfunction()

if(EMSCRIPTEN)
  add_subdirectory(web)
  return()
endif()

find_package(GTest REQUIRED)
include(GoogleTest)
giz_add_precompiled(giz_precompiled_for_tests <gtest/gtest.h> <random>
  $<$<BOOL:${WIN32}>:${CMAKE_CURRENT_SOURCE_DIR}/support/windows/posix_calls.hpp>)
target_compile_options(giz_precompiled_for_tests PRIVATE -O0)
target_link_libraries(giz_precompiled_for_tests PRIVATE GTest::gtest)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
if(WIN32 OR CMAKE_CROSSCOMPILING) # The others need POSIX, or this machine's own tools.
  list(FILTER parts INCLUDE REGEX "/(codegen|cuda|hip|interpreter|math|platform)/CMakeLists.txt$")
endif()
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

find_package(GTest REQUIRED)

# giz_add_tests(NAME FOLDERS... LINK libraries...) makes the program test_NAME from the sources under the folders.
# Its suites whose names start with "Gpu" need real hardware, skip without it, and carry the label `gpu`.
function(giz_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK")
  add_executable(test_${name})
  giz_configure_target(test_${name} ${arg_UNPARSED_ARGUMENTS})
  # Test bodies are many and run once: optimising them costs more than it saves.
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE ${arg_LINK} GTest::gtest_main)
  add_test(NAME ${name} COMMAND test_${name} --gtest_filter=-Gpu* --gtest_brief=1)
  add_test(NAME ${name}.gpu COMMAND test_${name} --gtest_filter=Gpu* --gtest_brief=1)
  set_tests_properties(${name}.gpu PROPERTIES LABELS gpu)
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

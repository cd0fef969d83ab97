# The tests' own plugins lie off the search path, and each test copies those that it wants.
function(giz_add_test_plugin name)
  add_library(test_plugin_${name} ${ARGN})
  giz_configure_target(test_plugin_${name})
  target_link_libraries(test_plugin_${name} PRIVATE giz::plugin)
  set_target_properties(test_plugin_${name} PROPERTIES
    PREFIX "" SUFFIX .so OUTPUT_NAME ${name} SKIP_BUILD_RPATH ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/test_plugins)
  add_dependencies(test_core test_plugin_${name})
endfunction()

giz_add_tests(core runtime LINK giz::core)
set_target_properties(test_core PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(test_core giz_plugin_check giz_plugin_cpu giz_plugin_cuda)

giz_add_test_plugin(mock MODULE plugins/mock.cpp)
target_link_libraries(test_plugin_mock PRIVATE ${CMAKE_DL_LIBS})
giz_add_test_plugin(no_entry SHARED plugins/no_entry.cpp)
giz_add_test_plugin(older MODULE plugins/older.cpp)
giz_add_test_plugin(revised MODULE plugins/revised.cpp)
giz_add_test_plugin(newer MODULE plugins/newer.cpp)
giz_add_test_plugin(needs_library MODULE plugins/needs_library.cpp)
target_link_libraries(test_plugin_needs_library PRIVATE test_plugin_no_entry)

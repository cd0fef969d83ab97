giz_add_stand_in(wgpu MODULE stand_in)
giz_add_stand_in(failing_wgpu MODULE failing BESIDE wgpu)
giz_leave_unoptimised(stand_in_failing_wgpu)
target_link_libraries(stand_in_failing_wgpu PRIVATE giz::plugin ${CMAKE_DL_LIBS})

cmake_path(SET libraries NORMALIZE ${GIZGPU_CONDA_DIR}/../webgpu)
giz_add_stand_in(old_dawn MODULE old_dawn BESIDE wgpu)
giz_add_stand_in(dawn MODULE dawn BESIDE wgpu)
if(EXISTS ${libraries}/_wgpu_dawn.abi3.so)
  target_link_directories(stand_in_dawn PRIVATE ${libraries})
  target_link_libraries(stand_in_dawn PRIVATE -l:_wgpu_dawn.abi3.so)
endif()

giz_add_tests(webgpu plugin LINK giz_webgpu_parts giz::tensor)
add_dependencies(test_webgpu stand_in_wgpu stand_in_failing_wgpu stand_in_dawn stand_in_old_dawn giz_plugin_webgpu
  giz_plugin_cpu)
target_include_directories(test_webgpu SYSTEM PRIVATE ${libraries})
target_compile_definitions(test_webgpu PRIVATE
  GIZ_WEBGPU_PARTS="${GIZGPU_CONDA_DIR}/webgpu" GIZ_WEBGPU_LIBRARIES="${libraries}"
  GIZ_STAND_IN_WGPU="$<TARGET_FILE:stand_in_wgpu>" GIZ_DAWN="$<TARGET_FILE:stand_in_dawn>"
  GIZ_OLD_DAWN="$<TARGET_FILE:stand_in_old_dawn>")
set_property(SOURCE plugin/failures_test.cpp
  PROPERTY COMPILE_DEFINITIONS FAILING_WGPU="$<TARGET_FILE:stand_in_failing_wgpu>")

foreach(features IN ITEMS all least dawns)
  giz_add_script_test(conformance.webgpu.${features}.quick conformance.py Quick.test_${features}_features)
  giz_add_script_test(conformance.webgpu.${features}.full conformance.py Full.test_${features}_features
    CONFIGURATIONS Full)
endforeach()

# Most of their shaders are the same, and side by side each would have lavapipe compile them all. They are the longest
# chain of tests, so they start first.
set_tests_properties(conformance.webgpu.all.quick PROPERTIES COST 120)
set_tests_properties(conformance.webgpu.least.quick PROPERTIES DEPENDS conformance.webgpu.all.quick COST 35)

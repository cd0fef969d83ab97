# It lies apart from all that is installed, and does not carry the real library's name.
add_library(stand_in_wgpu MODULE)
giz_configure_target(stand_in_wgpu stand_in)
set_target_properties(stand_in_wgpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stand_in_wgpu)

giz_add_tests(webgpu plugin LINK giz_webgpu_parts giz::tensor)
add_dependencies(test_webgpu stand_in_wgpu giz_plugin_webgpu giz_plugin_cpu)
target_include_directories(test_webgpu SYSTEM PRIVATE ${GIZGPU_CONDA_DIR}/webgpu/include)
target_compile_definitions(test_webgpu PRIVATE
  GIZ_WEBGPU_PARTS="${GIZGPU_CONDA_DIR}/webgpu" GIZ_STAND_IN_WGPU="$<TARGET_FILE:stand_in_wgpu>")

if(TARGET giz_command)
  foreach(features IN ITEMS all least)
    giz_add_script_test(conformance.webgpu.${features}.quick conformance.py Quick.test_${features}_features)
    if(Python3_FOUND)
      get_test_property(conformance.webgpu.${features}.quick ENVIRONMENT variables)
      add_test(NAME conformance.webgpu.${features}.full CONFIGURATIONS Full
        COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/conformance.py Full.test_${features}_features)
      set_tests_properties(conformance.webgpu.${features}.full PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${variables}")
    endif()
  endforeach()
endif()

giz_add_tests(tensor . LINK giz::tensor)
target_include_directories(test_tensor SYSTEM PRIVATE ${GIZGPU_DLPACK_INCLUDE_DIR})
add_dependencies(test_tensor giz_plugin_cpu giz_plugin_check giz_plugin_cuda giz_plugin_metal)

file(GLOB_RECURSE fixtures RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  fixtures/*.npy fixtures/*.npz fixtures/*.safetensors fixtures/*.json fixtures/*.gguf)
foreach(fixture IN LISTS fixtures)
  configure_file(${fixture} ${GIZGPU_PROGRAM_DIR}/${fixture} COPYONLY)
endforeach()

if(NOT TARGET giz_plugin_cuda)
  return()
endif()

# The stand-ins lie apart from all that is installed, and do not carry the real libraries' names.
set(stand_in_dir ${PROJECT_BINARY_DIR}/lib/stand_in_cuda)
add_library(stand_in_cuda SHARED)
giz_configure_target(stand_in_cuda stand_in/driver)
add_library(stand_in_cublas MODULE)
giz_configure_target(stand_in_cublas stand_in/blas)
target_link_libraries(stand_in_cublas PRIVATE stand_in_cuda giz::codegen)
foreach(library IN ITEMS stand_in_cuda stand_in_cublas)
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${stand_in_dir} BUILD_RPATH_USE_ORIGIN ON)
  target_compile_options(${library} PRIVATE -O0)
endforeach()

giz_add_tests(cuda plugin runtime LINK giz_cuda_parts giz::core stand_in_cuda)
set_target_properties(test_cuda PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
add_dependencies(test_cuda stand_in_cublas giz_plugin_cuda)

# With the toolkit's headers, one test holds our declarations against them. Without, it skips.
find_path(GIZGPU_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
if(GIZGPU_CUDA_INCLUDE_DIR)
  target_include_directories(test_cuda SYSTEM PRIVATE ${GIZGPU_CUDA_INCLUDE_DIR})
endif()

# A program of its own, so that the real driver never shares a process with the stand-in's symbols.
giz_add_tests(cuda_hardware hardware GPU_ONLY LINK giz_cuda_parts giz::core)
add_dependencies(test_cuda_hardware giz_plugin_cuda)

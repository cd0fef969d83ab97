if(NOT TARGET giz_plugin_cuda)
  return()
endif()

giz_add_stand_in(cuda SHARED stand_in/driver)
giz_add_stand_in(cublas MODULE stand_in/blas BESIDE cuda)
target_link_libraries(stand_in_cublas PRIVATE stand_in_cuda giz::codegen)
giz_leave_unoptimised(stand_in_cuda)
giz_leave_unoptimised(stand_in_cublas)

giz_compile_apart(plugin/abi_test.cpp) # The toolkit's declarations clash with the stand-in's.
giz_add_tests(cuda plugin runtime LINK giz_cuda_parts giz::core stand_in_cuda
  # These fork, or name Linux's files and advice.
  NOT_ON_WINDOWS *Fork* *LibcudaSo1* *WithNoDriverIsTold* *AMissingLibraryNames* *ALibraryThat* *ComesWithItsRemedy
  # These start their own program again, which the kernel cannot run.
  NOT_UNDER_QEMU *LibcudaSo1* *OpensItsOwnCard *MayOutliveTheDriver)
set_target_properties(test_cuda PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
add_dependencies(test_cuda stand_in_cublas giz_plugin_cuda)

if(WIN32)
  target_link_libraries(stand_in_cuda PRIVATE giz::codegen)
  target_link_options(stand_in_cuda PRIVATE LINKER:--exclude-libs,ALL)
  return()
endif()

# With the toolkit's headers, one test holds our declarations against them. Without, it skips.
find_path(GIZGPU_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
if(GIZGPU_CUDA_INCLUDE_DIR)
  target_include_directories(test_cuda SYSTEM PRIVATE ${GIZGPU_CUDA_INCLUDE_DIR})
endif()

if(TARGET example_generate)
  giz_add_tests(cuda_model model LINK giz_examples_common stand_in_cuda)
  target_sources(test_cuda_model PRIVATE $<FILTER:$<TARGET_OBJECTS:example_generate>,EXCLUDE,/main\\.cpp>)
  set_target_properties(test_cuda_model PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
  add_dependencies(test_cuda_model giz_plugin_cuda)
endif()

# A program of its own, so that the real driver never shares a process with the stand-in's symbols.
giz_add_tests(cuda_hardware hardware GPU_ONLY LINK giz_cuda_parts giz::core)
add_dependencies(test_cuda_hardware giz_plugin_cuda)

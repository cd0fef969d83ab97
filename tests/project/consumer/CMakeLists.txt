# A user's project, which takes gizgpu from an install or from GIZGPU_URL.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(GIZGPU_URL)
  include(FetchContent)
  FetchContent_Declare(gizgpu GIT_REPOSITORY ${GIZGPU_URL} GIT_TAG main)
  FetchContent_MakeAvailable(gizgpu)
else()
  find_package(gizgpu 0.2 REQUIRED)
endif()

add_executable(in_place main.cpp)
target_link_libraries(in_place PRIVATE giz::tensor)

add_executable(shipped main.cpp)
target_link_libraries(shipped PRIVATE giz::tensor)
set_target_properties(shipped PROPERTIES RUNTIME_OUTPUT_DIRECTORY bundle SKIP_BUILD_RPATH ON)
giz_copy_plugins(shipped)
if(TARGET giz::gizgpu AND NOT CMAKE_CROSSCOMPILING)
  giz_add_bundle(shipped FOR cpu CORES 2 RUN)
endif()

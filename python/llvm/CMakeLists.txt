# A libLLVM with only the optimiser and this processor's code generator. A distribution's has every target, and needs
# Z3 and ICU.
cmake_minimum_required(VERSION 3.25)
project(gizgpu_llvm LANGUAGES CXX)

string(REGEX MATCH "^[0-9]+" major ${SKBUILD_PROJECT_VERSION})
find_program(LLVM_CONFIG llvm-config-${major} REQUIRED)
find_library(ZSTD NAMES zstd libzstd.so.1 REQUIRED)
find_library(ZLIB z REQUIRED)
find_file(LLVM_LICENSE copyright PATHS /usr/share/doc/llvm-${major}-dev NO_DEFAULT_PATH REQUIRED)

execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles irreader passes nativecodegen
  OUTPUT_VARIABLE archives COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(archives UNIX_COMMAND ${archives})
list(FILTER archives INCLUDE REGEX "/libLLVM")
# Nothing refers to the C interface, so the archives that hold it are taken whole.
set(whole ${archives})
list(FILTER whole INCLUDE REGEX "/libLLVM(Core|Analysis|IRReader|Passes|Target|(X86|AArch64)(CodeGen|Desc|Info))\\.a$")
list(REMOVE_ITEM archives ${whole})

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(LLVM-${major} MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(LLVM-${major} PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${whole}>" ${archives} ${ZSTD} ${ZLIB})
target_link_options(LLVM-${major} PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections LINKER:--no-undefined)
install(TARGETS LLVM-${major} DESTINATION gizgpu_llvm)
install(FILES ${LLVM_LICENSE} DESTINATION ${SKBUILD_METADATA_DIR}/licenses)

# What a program for browsers links beside the core, and the JavaScript module.

target_sources(giz_plugin_webgpu PRIVATE src/linked_plugin.cpp)
target_link_libraries(giz_plugin_webgpu PRIVATE giz::core)
target_link_libraries(giz_core INTERFACE giz_plugin_webgpu)

# With JSPI a call that waits is suspended, and the page goes on. An exception that leaves main keeps its words.
set(layer ${PROJECT_SOURCE_DIR}/plugins/webgpu/src/driver/browser/webgpu.js)
target_compile_options(giz_codegen INTERFACE -fwasm-exceptions)
target_link_options(giz_codegen INTERFACE
  -fwasm-exceptions $<$<NOT:$<BOOL:$<TARGET_PROPERTY:GIZ_HAS_NO_MAIN>>>:-sEXCEPTION_STACK_TRACES>)
target_link_options(giz_core INTERFACE
  -sJSPI -Wno-experimental -Wno-version-check -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=4MB -sENVIRONMENT=web,worker
  LINKER:--export=giz_webgpu_is_linked
  --js-library=$<BUILD_INTERFACE:${layer}>$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/gizgpu/webgpu.js>)
set_property(TARGET giz_core APPEND PROPERTY INTERFACE_LINK_DEPENDS $<BUILD_INTERFACE:${layer}>)

find_program(GIZGPU_TSC tsc)
if(NOT GIZGPU_TSC)
  message(STATUS "The JavaScript module is left out: it needs TypeScript's tsc")
  return()
endif()

set(folder ${GIZGPU_PROGRAM_DIR}/module)
add_executable(giz_module src/module.cpp src/operations.cpp)
giz_configure_target(giz_module)
giz_make_es_module(giz_module ${folder} runtime giz_call)
target_link_libraries(giz_module PRIVATE giz::tensor nlohmann_json::nlohmann_json)
add_custom_command(OUTPUT ${folder}/gizgpu.js ${folder}/gizgpu.d.ts DEPENDS gizgpu.ts runtime.d.ts tsconfig.json
  COMMAND ${GIZGPU_TSC} --project ${CMAKE_CURRENT_SOURCE_DIR} --outDir ${folder} VERBATIM)
target_sources(giz_module PRIVATE ${folder}/gizgpu.js)

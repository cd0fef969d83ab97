# conda-forge has ROCm for x86-64 Linux alone. On Windows comgr too is a stand-in.
if(WIN32)
  giz_add_stand_in(comgr MODULE comgr)
  target_link_libraries(stand_in_comgr PRIVATE giz_plugin_common nlohmann_json::nlohmann_json)
  target_link_options(stand_in_comgr PRIVATE LINKER:--exclude-libs,ALL)
  giz_leave_unoptimised(stand_in_comgr)
  set(comgr $<TARGET_FILE:stand_in_comgr>)
  giz_add_script_test(hip.stand_in on_stand_in.py -k sample -k proof)
elseif(LINUX AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(comgr ${GIZGPU_CONDA_DIR}/rocm/lib/libamd_comgr.so.2)
  add_executable(compile_for_hip)
  giz_configure_target(compile_for_hip compile)
  target_link_libraries(compile_for_hip PRIVATE giz_hip_parts)
  giz_list_for_lint(hip_declarations headers/declarations.cpp giz::plugin)
  giz_list_for_lint(stand_in_comgr comgr/comgr.cpp giz_plugin_common)

  giz_add_script_test(hip.installation installation.py)
  giz_add_script_test(hip.machine_code machine_code.py MachineCode.test_a_sample)
  giz_add_script_test(hip.newer_llvm newer_llvm.py)
  giz_add_script_test(hip.stand_in on_stand_in.py -k sample -k planted -k comgr)
  foreach(chip IN ITEMS gfx90a gfx942 gfx1100 gfx1151 gfx1201 siblings)
    giz_add_script_test(hip.machine_code.${chip} machine_code.py MachineCode.test_${chip} CONFIGURATIONS Full)
  endforeach()
  foreach(chip IN ITEMS gfx90a gfx942 gfx1100 gfx1201)
    giz_add_script_test(hip.stand_in.${chip} on_stand_in.py OnStandIn.test_${chip} CONFIGURATIONS Full)
  endforeach()
else()
  return()
endif()

set(Boost_USE_STATIC_LIBS OFF)
find_package(Boost 1.74 CONFIG QUIET COMPONENTS context)
if(NOT TARGET Boost::context)
  return()  # The scripts then say what is missing.
endif()

giz_add_stand_in(hip SHARED stand_in)
target_link_libraries(stand_in_hip PRIVATE giz_plugin_common Boost::context nlohmann_json::nlohmann_json)
target_link_options(stand_in_hip PRIVATE LINKER:--exclude-libs,ALL)
giz_leave_unoptimised(stand_in_hip)
giz_optimise_sources(stand_in/intrinsics.cpp stand_in/matrix_cores.cpp stand_in/waves.cpp)

giz_add_tests(hip plugin LINK giz_hip_parts giz::core stand_in_hip
  # These fork, or seek Linux's folders.
  NOT_ON_WINDOWS *Fork* HipFolders.*)
target_compile_definitions(test_hip PRIVATE GIZGPU_COMGR="${comgr}")
set_target_properties(test_hip PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
add_dependencies(test_hip giz_plugin_hip)

if(WIN32)
  target_link_options(stand_in_hip PRIVATE LINKER:--export-all-symbols) # Boost.Context's own exports turn that off.
  add_dependencies(test_hip stand_in_comgr)
  return()
endif()

giz_add_stand_in(rccl MODULE rccl BESIDE hip)
target_link_libraries(stand_in_rccl PRIVATE stand_in_hip giz::codegen)
giz_leave_unoptimised(stand_in_rccl)

giz_plant_fault(hip lanes_share_k print/product.cpp [["lshr", lane_, 4]] [["lshr", lane_, 5]])
giz_plant_fault(hip rows_not_dealt print/product.cpp
  "(!repeats_operands()) return row" "(repeats_operands()) return row")
giz_plant_fault(hip scalars_moved print/printer.cpp
  "scalar_parameter(row).typed()" [[(row == 0 ? "i64 %gap, " : "") + scalar_parameter(row).typed()]])
giz_plant_fault(hip barrier_unfenced print/printer.cpp
  [[syncscope("workgroup") acquire]] [[syncscope("wavefront") acquire]])

# How other projects get gizgpu: as a part of their build, or from an install that may be moved.

get_property(plugin_names GLOBAL PROPERTY GIZGPU_PLUGIN_NAMES)
list(TRANSFORM plugin_names PREPEND giz_plugin_ OUTPUT_VARIABLE plugins)
add_custom_target(giz_plugins)
add_dependencies(giz_plugins ${plugins})

# The core is a static library, so only the link can tell a program where the plugins are now. A link directory enters
# the program's run path, which the core searches, and CMake takes it out again when that program is installed.
# Windows has no run path: there the plugins lie beside the command, and other programs call giz_copy_plugins.
set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/gizgpu)
if(WIN32)
  set(plugin_folder ${CMAKE_INSTALL_BINDIR}/gizgpu)
endif()
target_link_directories(giz_core INTERFACE $<INSTALL_INTERFACE:${plugin_folder}>)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT EMSCRIPTEN)
  target_link_directories(giz_core INTERFACE $<BUILD_INTERFACE:${GIZGPU_PLUGIN_DIR}>)
  add_dependencies(giz_core giz_plugins)
endif()

if(NOT GIZGPU_INSTALL)
  return()
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gizgpu)
install(DIRECTORY codegen/include/ core/include/ tile/include/ tensor/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS giz_plugin EXPORT gizgpuPluginTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS giz_codegen giz_core giz_tile giz_tensor EXPORT gizgpuTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${plugins} EXPORT gizgpuTargets LIBRARY DESTINATION ${plugin_folder})
if(EMSCRIPTEN)
  install(TARGETS giz_webgpu_parts giz_plugin_common EXPORT gizgpuTargets)
  install(FILES plugins/webgpu/src/driver/browser/webgpu.js DESTINATION ${plugin_folder})
elseif(GIZGPU_COMMAND)
  install(TARGETS giz_command EXPORT gizgpuTargets)
endif()
install(EXPORT gizgpuPluginTargets NAMESPACE giz:: DESTINATION ${package_folder})
install(EXPORT gizgpuTargets NAMESPACE giz:: DESTINATION ${package_folder})

include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/gizgpuConfig.cmake.in package/gizgpuConfig.cmake
  INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(package/gizgpuConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/package/gizgpuConfig.cmake ${PROJECT_BINARY_DIR}/package/gizgpuConfigVersion.cmake
  cmake/GizPlugins.cmake cmake/GizLinked.cmake cmake/plugin_exports.map
  DESTINATION ${package_folder})

if(EMSCRIPTEN) # Only CMake's package has the options for its link.
  return()
endif()

file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH include_folder ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE prefix_from_pc_file)
set(pc_plugin_folder [[${libdir}/gizgpu]])
if(WIN32)
  set(pc_plugin_folder "\${prefix}/${plugin_folder}")
endif()
set(pc_libraries -pthread)
if(CMAKE_DL_LIBS)
  string(APPEND pc_libraries " -l${CMAKE_DL_LIBS}")
endif()
if(MINGW)
  string(PREPEND pc_libraries "-lgiz_system_math ")
endif()
if(GIZGPU_STATIC_DEPENDENCIES)
  get_target_property(zip_archives giz::zip INTERFACE_LINK_LIBRARIES)
  list(JOIN zip_archives " " zip_archives)
  string(PREPEND pc_libraries "${GIZGPU_YAML_ARCHIVE} ${zip_archives} ")
else()
  set(pc_requires "yaml-cpp minizip")
endif()
configure_file(cmake/gizgpu.pc.in package/gizgpu.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/gizgpu.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

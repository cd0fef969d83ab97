# The package gizgpu: for a wheel, or in the build folder's python/, from where it can be imported.

if(GIZGPU_PYTHON)
  set(Python_EXECUTABLE ${GIZGPU_PYTHON})
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3.1 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/gizgpu)

# With nanobind's run time in a package of its own, one module serves every Python from 3.10.
nanobind_add_module(giz_python BACKEND_MODULE nanobind_backend NB_DOMAIN gizgpu NOMINSIZE NB_SUPPRESS_WARNINGS)
giz_configure_target(giz_python)
giz_add_sources_under(giz_python src)
giz_optimize_lightly(giz_python)
target_precompile_headers(giz_python PRIVATE <python/src/precompiled.hpp>)
set_target_properties(giz_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_RPATH ${GIZGPU_PLUGIN_DIR})
target_include_directories(giz_python SYSTEM PRIVATE ${GIZGPU_DLPACK_INCLUDE_DIR})
target_link_libraries(giz_python PRIVATE giz::tensor)
if(LINUX)
  target_link_options(giz_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

# Links, so that a change to a Python source needs no build.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gizgpu/*.py gizgpu/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC COPY_ON_ERROR)
endforeach()

nanobind_add_stub(giz_python_stub MODULE gizgpu._core INCLUDE_PRIVATE RECURSIVE OUTPUT_PATH ${package}
  OUTPUT ${package}/_core/__init__.pyi ${package}/_core/_lang.pyi ${package}/_core/_tiles.pyi
  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS giz_python)

# The wheel's compiled part. The module and the command both find the plugins in their own folder.
if(SKBUILD)
  get_property(plugins GLOBAL PROPERTY GIZGPU_PLUGIN_NAMES)
  list(TRANSFORM plugins PREPEND giz_plugin_)
  add_custom_target(giz_wheel DEPENDS giz_python_stub giz_plugins giz_command)
  install(TARGETS giz_python giz_command ${plugins} DESTINATION gizgpu)
  install(DIRECTORY ${package} DESTINATION . FILES_MATCHING PATTERN *.pyi PATTERN __pycache__ EXCLUDE)
  if(TARGET giz_plugin_cpu)
    set_target_properties(giz_plugin_cpu PROPERTIES INSTALL_RPATH $ORIGIN/../gizgpu_llvm)
  endif()
endif()

# In Chromium, by `./dev test --platform web`. Other builds only let the lint read the sources that they leave out.
if(NOT EMSCRIPTEN)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/src/system/browser/*.cpp
    ${PROJECT_SOURCE_DIR}/plugins/webgpu/src/driver/browser/*.cpp ${PROJECT_SOURCE_DIR}/web/src/*.cpp
    ${PROJECT_SOURCE_DIR}/examples/web/*.cpp)
  giz_list_for_lint(browser "${sources}" giz::tensor)
  return()
endif()

# Making it small would take minutes, and a failure needs the names of its functions.
target_link_options(giz_command PRIVATE -O1 --profiling-funcs)

giz_add_script_test(web.conformance conformance.py)
foreach(name IN ITEMS kernels first_program module page)
  giz_add_script_test(web.${name} ${name}.py)
endforeach()

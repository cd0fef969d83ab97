if(NOT TARGET giz_python)
  add_test(NAME python COMMAND ${CMAKE_COMMAND} -E echo "needs GIZGPU_PYTHON, which ./dev test sets")
  set_tests_properties(python PROPERTIES SKIP_REGULAR_EXPRESSION "needs")
  return()
endif()

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "python.\\1" name ${script})
  add_test(NAME ${name} COMMAND ${GIZGPU_PYTHON} -m pytest -q -rs -p no:cacheprovider ${script})
  # pytest ends with 5 where a whole file skips, as those that need PyTorch do without it.
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 5
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;GIZGPU_BUILD=${PROJECT_BINARY_DIR}")
endforeach()

# Here and not in the lint, since the module's stub is built.
add_test(NAME python.types WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/python
  COMMAND ${GIZGPU_PYTHON} -m mypy --config-file ${PROJECT_SOURCE_DIR}/pyproject.toml --package gizgpu)
giz_add_script_test(python.wheels wheels.py CONFIGURATIONS Full)

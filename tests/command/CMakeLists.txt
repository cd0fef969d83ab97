giz_add_script_test(command command.py)

add_executable(bundled_program)
giz_configure_target(bundled_program bundled)
giz_optimize_lightly(bundled_program)
target_link_libraries(bundled_program PRIVATE giz::tensor)
giz_add_script_test(command.bundle shipping.py Bundles)
giz_add_script_test(command.proof shipping.py Proof)
giz_add_script_test(command.report shipping.py Reports)

foreach(arch IN ITEMS sm_75 sm_80 sm_89 sm_90 sm_100 sm_120 sm_121)
  giz_add_script_test(assemble.${arch} assemble.py Assemble.test_${arch})
  set_tests_properties(assemble.${arch} PROPERTIES PROCESSORS 2)
endforeach()

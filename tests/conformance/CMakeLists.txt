giz_add_tests(conformance . LINK giz::conformance)

function(giz_add_check device level)
  set(name conformance.${device}.${level})
  string(REPLACE "check:" "" name ${name})
  add_test(NAME ${name} COMMAND giz_command check --device ${device} --level ${level} ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "GIZLANG_CACHE=off;XDG_CONFIG_HOME=${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

giz_add_check(cpu full)
foreach(device IN ITEMS check check:sm_75 check:sm_80 check:sm_90 check:sm_120 check:apple9)
  giz_add_check(${device} quick)
  giz_add_check(${device} full CONFIGURATIONS Full)
endforeach()

# gfx90a has subgroups of 64.
giz_add_check(check:gfx90a quick)
foreach(device IN ITEMS check:gfx942 check:gfx1100 check:gfx1151 check:gfx1201)
  giz_add_check(${device} quick CONFIGURATIONS Full)
endforeach()
giz_add_check(check:gfx90a full CONFIGURATIONS Full)

giz_add_check(gpu full)
set_tests_properties(conformance.gpu.full PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "but no such GPU opens")

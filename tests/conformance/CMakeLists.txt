giz_add_tests(conformance . LINK giz::conformance)

# giz_add_check(DEVICE LEVEL [SKIPS N] [CONFIGURATIONS Full]). With SKIPS it also fails if it skips another number of cases.
function(giz_add_check device level)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" SKIPS "")
  set(name conformance.${device}.${level})
  string(REPLACE "check:" "" name ${name})
  add_test(NAME ${name} COMMAND giz_command check --device ${device} --level ${level} ${arg_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "GIZLANG_CACHE=off;XDG_CONFIG_HOME=${CMAKE_CURRENT_BINARY_DIR}")
  if(DEFINED arg_SKIPS)
    # Only the cases that need gigabytes depend on the machine.
    set_tests_properties(${name} PROPERTIES
      PASS_REGULAR_EXPRESSION "passed, 0 failed, ${arg_SKIPS} skipped;needs room for.* passed, 0 failed")
  endif()
endfunction()

giz_add_check(cpu full SKIPS 74)
giz_add_check(check quick SKIPS 41)
giz_add_check(check:sm_75 quick SKIPS 34)
giz_add_check(check:sm_80 quick SKIPS 30)
giz_add_check(check:sm_90 quick SKIPS 1)
giz_add_check(check:sm_120 quick SKIPS 13)
giz_add_check(check:apple9 quick SKIPS 70)
giz_add_check(check:gfx90a quick SKIPS 32) # It has subgroups of 64.
foreach(device IN ITEMS check check:sm_75 check:sm_80 check:sm_90 check:sm_120 check:apple9 check:gfx90a)
  giz_add_check(${device} full CONFIGURATIONS Full)
endforeach()
foreach(device IN ITEMS check:gfx942 check:gfx1100 check:gfx1151 check:gfx1201)
  giz_add_check(${device} quick CONFIGURATIONS Full)
endforeach()

giz_add_check(gpu full)
set_tests_properties(conformance.gpu.full PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "but no such GPU opens")

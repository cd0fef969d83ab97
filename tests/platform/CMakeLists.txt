# What must hold on every system. `./dev test --platform` also runs it under Wine and under qemu.
giz_add_tests(platform cases LINK giz::tensor)
add_dependencies(test_platform giz_plugin_cpu giz_plugin_check)

if(NOT WIN32 AND NOT CMAKE_CROSSCOMPILING)
  return()
endif()

giz_add_script_test(platform.conformance programs_there.py Conformance)
giz_add_script_test(platform.examples programs_there.py Examples)
if(NOT WIN32)
  giz_add_script_test(platform.arm_dots programs_there.py ArmDots)
  return()
endif()

giz_add_stand_in(random MODULE stand_ins/random/windows)
set_target_properties(stand_in_random PROPERTIES PREFIX "" OUTPUT_NAME bcryptprimitives)
target_link_libraries(stand_in_random PRIVATE bcrypt)
target_link_libraries(test_platform PRIVATE stand_in_cuda)

giz_add_script_test(platform.drivers under_wine.py Drivers)
giz_add_script_test(platform.zip under_wine.py Zip)
giz_add_script_test(conformance.webgpu.all.quick ../webgpu/conformance.py Quick.test_all_features)
giz_add_script_test(examples.embed ../examples/embed.py Embed)
giz_add_script_test(examples.generate ../examples/generate.py Generate.test_greedy_tokens_and_logits_are_right)
giz_add_script_test(examples.download ../examples/download.py -k downloaded_once -k broken_download -k two_programs)

# Each example is the program example_NAME, which `./dev run NAME` runs. They use the public headers alone.
foreach(name IN ITEMS tour feed_forward)
  add_executable(example_${name})
  giz_configure_target(example_${name} ${name})
  target_link_libraries(example_${name} PRIVATE giz::tensor Boost::program_options)
  get_property(plugins GLOBAL PROPERTY GIZGPU_PLUGINS)
  add_dependencies(example_${name} ${plugins})
endforeach()

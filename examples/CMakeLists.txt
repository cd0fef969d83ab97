# NAME.cpp is the program example_NAME, which `./dev run NAME` runs. They use the public headers alone.
foreach(name IN ITEMS tour feed_forward)
  add_executable(example_${name} ${name}.cpp)
  giz_configure_target(example_${name})
  target_link_libraries(example_${name} PRIVATE giz::tensor Boost::program_options)
endforeach()

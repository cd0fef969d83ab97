giz_add_library(tensor)
target_link_libraries(giz_tensor PUBLIC giz::core giz::tile PRIVATE giz::zip)
# All header-only, so the installed library does not depend on them.
target_include_directories(giz_tensor SYSTEM PRIVATE
  ${Boost_INCLUDE_DIRS}
  ${GIZGPU_DLPACK_INCLUDE_DIR}
  ${GIZGPU_XXHASH_INCLUDE_DIR}
  $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)
giz_optimize_moderately(giz_tensor)
giz_optimize_barely(giz_tensor attention composed convolution files indexed lines npz quantized resample sampling sort)

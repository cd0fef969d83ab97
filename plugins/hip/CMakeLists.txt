giz_add_shipped_plugin(hip)
target_include_directories(giz_hip_parts SYSTEM PRIVATE ${GIZGPU_XXHASH_INCLUDE_DIR})

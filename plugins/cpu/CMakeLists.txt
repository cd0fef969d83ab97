giz_add_shipped_plugin(cpu)
target_include_directories(giz_cpu_parts SYSTEM PRIVATE ${GIZGPU_XXHASH_INCLUDE_DIR})

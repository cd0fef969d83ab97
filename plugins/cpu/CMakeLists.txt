giz_add_shipped_plugin(cpu)
giz_optimize_moderately(giz_cpu_parts)
giz_optimize_barely(giz_cpu_parts . jit load print)

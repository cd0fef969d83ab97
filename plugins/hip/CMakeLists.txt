giz_add_shipped_plugin(hip)
giz_optimize_lightly(giz_hip_parts)
giz_optimize_barely(giz_hip_parts . compiler driver print)

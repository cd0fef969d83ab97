giz_add_shipped_plugin(metal)
giz_optimize_lightly(giz_metal_parts)
giz_optimize_barely(giz_metal_parts . msl)

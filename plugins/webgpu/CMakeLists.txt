giz_add_shipped_plugin(webgpu)
giz_optimize_lightly(giz_webgpu_parts)
giz_optimize_barely(giz_webgpu_parts . wgsl)

giz_add_library(tile)
target_link_libraries(giz_tile PUBLIC giz::codegen)
giz_optimize_lightly(giz_tile)
giz_optimize_barely(giz_tile . attention gemv simd)

// Kernels written in PTX, for the stand-in and for real GPUs alike.
#pragma once

#include <string>

namespace giz::test {

inline const std::string portable_header = ".version 7.0\n.target sm_75\n.address_size 64\n";
inline const std::string hopper_header = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// scale_add(u32* x, u32 a, u32 b): x[0] = x[0] * a + b. The order of such steps shows in the result.
inline std::string scale_add_ptx(bool awaits_grid = false) {
  return (awaits_grid ? hopper_header : portable_header) + R"(
.visible .entry scale_add(.param .u64 x, .param .u32 a, .param .u32 b) {
  .reg .u64 %address;
  .reg .u32 %value, %factor, %term;
  ld.param.u64 %address, [x];
  ld.param.u32 %factor, [a];
  ld.param.u32 %term, [b];
)" + (awaits_grid ? "  griddepcontrol.wait;\n  griddepcontrol.launch_dependents;\n" : "") +
         R"(  ld.global.u32 %value, [%address];
  mad.lo.u32 %value, %value, %factor, %term;
  st.global.u32 [%address], %value;
  ret;
})";
}

/// cluster_ranks(u32* ranks): each workgroup stores its rank in its cluster.
inline std::string cluster_ranks_ptx(int cluster) {
  return hopper_header + ".visible .entry cluster_ranks(.param .u64 ranks) .reqnctapercluster " +
         std::to_string(cluster) + R"( {
  .reg .u64 %address;
  .reg .u32 %block, %rank;
  ld.param.u64 %address, [ranks];
  mov.u32 %block, %ctaid.x;
  mov.u32 %rank, %cluster_ctarank;
  mad.wide.u32 %address, %block, 4, %address;
  st.global.u32 [%address], %rank;
  ret;
})";
}

/// mixed(u32* out, u8 a, u16 b, {u32 x 5} c, u64 d): out[0..3] = a, b, c[4], d's high word.
inline const std::string mixed_ptx = portable_header + R"(
.visible .entry mixed(.param .u64 out, .param .u8 a, .param .u16 b, .param .align 4 .b8 c[20], .param .u64 d) {
  .reg .u64 %address;
  .reg .u32 %word<4>;
  ld.param.u64 %address, [out];
  ld.param.u8 %word0, [a];
  ld.param.u16 %word1, [b];
  ld.param.u32 %word2, [c+16];
  ld.param.u32 %word3, [d+4];
  st.global.v4.u32 [%address], {%word0, %word1, %word2, %word3};
  ret;
})";

}  // namespace giz::test

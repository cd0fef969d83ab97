// PTX kernels that show what only hardware can: which kernels run at once, and what the copy engine moves.
#pragma once

#include <string>

#include "tests/cuda/raw_kernels.hpp"

namespace giz::test {

/// Sets %met to whether the word at %flag reaches %goal within 200 ms.
inline const std::string await_flag = R"(
  .reg .u64 %now, %deadline;
  .reg .u32 %seen;
  .reg .pred %met, %again;
  mov.u64 %deadline, %globaltimer;
  add.u64 %deadline, %deadline, 200000000;
poll:
  ld.volatile.global.u32 %seen, [%flag];
  mov.u64 %now, %globaltimer;
  setp.ge.u32 %met, %seen, %goal;
  setp.lt.and.u64 %again, %now, %deadline, !%met;
  @%again bra poll;
)";

/// rendezvous(u32* words): each workgroup adds 1 to words[0], waits for all to have done so, and adds 1 to words[1] if
/// they did. So words[1] equals the number of workgroups only if they all ran at once.
inline std::string rendezvous_ptx(int cluster) {
  const std::string head = ".visible .entry rendezvous(.param .u64 words) ";
  return (cluster == 1 ? portable_header + head
                       : hopper_header + head + ".reqnctapercluster " + std::to_string(cluster)) +
         R"( {
  .reg .u64 %flag;
  .reg .u32 %goal, %thread;
  .reg .pred %idle;
  ld.param.u64 %flag, [words];
  mov.u32 %goal, %nctaid.x;
  mov.u32 %thread, %tid.x;
  setp.ne.u32 %idle, %thread, 0;
  @%idle bra done;
  red.global.add.u32 [%flag], 1;)" +
         await_flag + R"(
  @%met red.global.add.u32 [%flag+4], 1;
done:
  barrier.sync 0;
  ret;
})";
}

/// listen(u32* words) lets the next kernel start, and sets words[1] to whether it then sees words[0] raised.
/// announce(u32* words) raises words[0] before it awaits the grid, and lowers it afterwards.
inline const std::string overlap_ptx = hopper_header + R"(
.visible .entry listen(.param .u64 words) {
  .reg .u64 %flag;
  .reg .u32 %goal, %heard;
  ld.param.u64 %flag, [words];
  mov.u32 %goal, 1;
  griddepcontrol.wait;
  griddepcontrol.launch_dependents;)" + await_flag +
                                       R"(
  selp.u32 %heard, 1, 0, %met;
  st.global.u32 [%flag+4], %heard;
  ret;
}
.visible .entry announce(.param .u64 words) {
  .reg .u64 %flag;
  ld.param.u64 %flag, [words];
  st.volatile.global.u32 [%flag], 1;
  membar.gl;
  griddepcontrol.wait;
  st.volatile.global.u32 [%flag], 0;
  ret;
})";

/// load_box(map, u32* out), on 256 threads: out = the 1024 bytes of the box at row 2, as they lie in workgroup memory.
inline const std::string load_box_ptx = R"(.version 8.3
.target sm_90
.address_size 64
.visible .entry load_box(.param .u64 map, .param .u64 out) {
  .shared .align 1024 .b8 box[1024];
  .shared .align 8 .b64 full;
  .reg .u64 %map, %out;
  .reg .u32 %thread, %at, %word;
  .reg .pred %idle, %arrived;
  ld.param.u64 %map, [map];
  ld.param.u64 %out, [out];
  mov.u32 %thread, %tid.x;
  setp.ne.u32 %idle, %thread, 0;
  @%idle bra started;
  mbarrier.init.shared::cta.b64 [full], 1;
  fence.proxy.async.shared::cta;
  fence.proxy.tensormap::generic.acquire.sys [%map], 128;
  mbarrier.arrive.expect_tx.shared::cta.b64 _, [full], 1024;
  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [box], [%map, {0, 2}], [full];
started:
  barrier.sync 0;
poll:
  mbarrier.try_wait.parity.shared::cta.b64 %arrived, [full], 0;
  @!%arrived bra poll;
  mov.u32 %at, box;
  mad.lo.u32 %at, %thread, 4, %at;
  ld.shared.u32 %word, [%at];
  mad.wide.u32 %out, %thread, 4, %out;
  st.global.u32 [%out], %word;
  ret;
})";

}  // namespace giz::test

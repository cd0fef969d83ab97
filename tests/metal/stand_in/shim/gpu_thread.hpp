// What a compiled kernel and the stand-in's GPU know of each other. It is C++14 and includes nothing, like MSL.
#pragma once

namespace stand_in_gpu {

/// Added to a source lane that is to be combined with the thread's own.
constexpr unsigned xor_own_lane = 1U << 31;

struct Services {
  void (*refuse)(const char* problem);
  /// These three return once all of the threads concerned have made the same call.
  void (*barrier)();
  unsigned (*shuffle)(unsigned value, unsigned source_lane);
  /// Each points to the two elements that the thread holds of an 8 x 8 block.
  void (*multiply_accumulate)(float* result, const float* left, const float* right, const float* addend);
};

struct Thread {
  const Services* services;
  const unsigned long* buffers;
  unsigned long threadgroup_memory;
  unsigned thread_index_in_threadgroup, thread_index_in_simdgroup, threadgroup_position_in_grid;
};

}  // namespace stand_in_gpu

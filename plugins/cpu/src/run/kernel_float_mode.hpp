// The floating-point mode in which compiled kernels run.
#pragma once

#include "codegen/src/support/float_mode.hpp"

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace giz::cpu {

#if defined(__x86_64__) || defined(_M_X64)
/// A DefaultFloatMode for the vector unit alone. Kernels never use the x87, whose state takes longer to save than a
/// small kernel takes to run.
class KernelFloatMode {
 public:
  KernelFloatMode() {
    if ((saved_ & ~flags) != default_mode) _mm_setcsr(default_mode);
  }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode() {
    if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned flags = 0x3F, default_mode = 0x1F80;
  unsigned saved_ = _mm_getcsr();
};
#else
using KernelFloatMode = DefaultFloatMode;
#endif

}  // namespace giz::cpu

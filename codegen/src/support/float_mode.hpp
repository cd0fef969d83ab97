// Keeping the calling thread's floating-point modes out of results.
#pragma once

#include <cfenv>

#ifdef __MINGW64__
#include <xmmintrin.h>
#endif

namespace giz {

/// While it lives, the thread rounds to nearest, keeps subnormals and traps nothing.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
#ifdef __MINGW64__
    _mm_setcsr(_MM_MASK_MASK);
#endif
  }
  ~DefaultFloatMode() {
    std::fesetenv(&callers_);
#ifdef __MINGW64__
    _mm_setcsr(callers_vector_mode_);
#endif
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  std::fenv_t callers_ = {};
#ifdef __MINGW64__
  unsigned callers_vector_mode_ = _mm_getcsr();  // Its fesetenv can be trusted only with the x87.
#endif
};

}  // namespace giz

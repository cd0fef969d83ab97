// The one call of Windows 10's bcryptprimitives.dll that wgpu-native needs, and Wine 8 lacks.
#include <windows.h>
// It needs the above.
#include <bcrypt.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __declspec(dllexport) BOOL ProcessPrng(BYTE* bytes, SIZE_T count) {
  return BCryptGenRandom(nullptr, bytes, static_cast<ULONG>(count), BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0 ? TRUE
                                                                                                          : FALSE;
}

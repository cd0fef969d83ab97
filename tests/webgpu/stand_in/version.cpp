// A library that tells a version and has nothing else of wgpu-native.
#include <cstdint>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming): the library's own name
extern "C" std::uint32_t wgpuGetVersion() {
  const char* const version = std::getenv("STAND_IN_WGPU_VERSION");
  return version == nullptr ? 0 : static_cast<std::uint32_t>(std::strtoul(version, nullptr, 16));
}

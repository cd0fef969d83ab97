// A library that looks like a Dawn from before the standard's header was stable.

// NOLINTNEXTLINE(readability-identifier-naming): the library's own name
extern "C" void wgpuDeviceTick() {}

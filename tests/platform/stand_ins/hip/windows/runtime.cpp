// Enough of a HIP runtime to be found, and then refused for what it lacks.

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __declspec(dllexport) const char* hipGetErrorName(int /*error*/) { return "hipErrorUnknown"; }

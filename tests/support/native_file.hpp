// The system's own handle of an open file.
#pragma once

#include <giz/gpu.hpp>

#include <cstdio>

#ifdef _WIN32
#include <io.h>
#endif

namespace giz::test {

inline NativeFile native_file(std::FILE* file) {
#ifdef _WIN32
  return reinterpret_cast<NativeFile>(_get_osfhandle(fileno(file)));
#else
  return fileno(file);
#endif
}

}  // namespace giz::test

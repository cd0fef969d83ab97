// Which system this is, for names and advice. Calls that differ stand in the folders posix/ and windows/.
#pragma once

namespace giz {

#ifdef _WIN32
inline constexpr bool on_windows = true;
#else
inline constexpr bool on_windows = false;
#endif

}  // namespace giz

// Whether this is the build for browsers, which has one thread, and only the plugins that are linked in.
#pragma once

namespace giz {

#ifdef __EMSCRIPTEN__
inline constexpr bool in_browser = true;
#else
inline constexpr bool in_browser = false;
#endif

}  // namespace giz

// Windows has no fork.
#include "plugins/common/src/fork.hpp"

namespace giz {

void watch_for_forks() {}

bool in_forked_child() noexcept { return false; }

}  // namespace giz

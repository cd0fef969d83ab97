// Running another program.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace giz::core {

/// Runs `command`, whose first word is looked for as a shell would, with these variables in place of ours of the same
/// names. All that it prints goes to our standard error. Gives its exit status, or 128 and the signal that ended it.
/// One that does not start is a `file` error.
[[nodiscard]] int run_child(std::vector<std::string> command, const std::map<std::string, std::string>& variables);

}  // namespace giz::core

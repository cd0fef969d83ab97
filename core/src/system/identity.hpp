// What the operating system calls itself and this machine.
#pragma once

#include <string>

namespace giz::core {

/// Such as "Linux 6.8.0 x86_64".
[[nodiscard]] std::string system_version();
/// Empty if the system does not say.
[[nodiscard]] std::string host_name();

}  // namespace giz::core

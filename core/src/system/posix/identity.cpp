#include "core/src/system/identity.hpp"

#include <sys/utsname.h>

#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

utsname system_names() {
  utsname names = {};
  uname(&names);
  return names;
}

}  // namespace

std::string system_version() {
  const utsname names = system_names();
  return formatted("{} {} {}", +names.sysname, +names.release, +names.machine);
}

std::string host_name() { return system_names().nodename; }

}  // namespace giz::core

#include "core/src/system/child_process.hpp"

#include "codegen/src/support/fail.hpp"

namespace giz::core {

int run_child(std::vector<std::string> command, const std::map<std::string, std::string>& /*variables*/) {
  throw_error(GpuError::Kind::file, "cannot run {}: a page starts no program", std::move(command).front());
}

}  // namespace giz::core

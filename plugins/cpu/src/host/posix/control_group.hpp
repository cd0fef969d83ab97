// The limits that Linux's control groups, of either version, put on this process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plugins/cpu/src/host/machine.hpp"

namespace giz::cpu {

class ControlGroup {
 public:
  /// `root` is put before every path.
  explicit ControlGroup(const std::string& root = "");

  /// The tightest quota, rounded up to whole processors.
  [[nodiscard]] std::optional<std::int64_t> processors() const;
  /// The part of the machine's memory that the limits leave.
  [[nodiscard]] HostMemory limited(HostMemory machine) const;

 private:
  // The folders of the process's group and of all those above it, whose limits bind it too.
  std::vector<std::string> processor_folders_, memory_folders_;
};

}  // namespace giz::cpu

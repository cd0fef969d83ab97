// Where in a run something happens, and the words that every fault uses for it.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace giz::ir {

/// One thread at one instruction.
struct Site {
  Id instruction = 0;
  int thread = 0;
  std::int64_t block = 0;
};

/// "file.cpp:12".
[[nodiscard]] std::string line_of(const Program& program, Id instruction);
/// "file.cpp:12, workgroup 3, thread 5".
[[nodiscard]] std::string describe(const Program& program, const Site& site);
/// "buffer 1 (f32, declared at file.cpp:9)".
[[nodiscard]] std::string describe_memory(const Program& program, Id memory);
/// The operation, by the name that its author called.
[[nodiscard]] std::string_view action_of(const Program& program, Id instruction);

/// "kernel `name`, file.cpp:12, workgroup 3, thread 5: problem".
[[nodiscard]] std::string fault_text(const Program& program, const Site& site, std::string_view problem);
[[noreturn]] void throw_fault(const Program& program, const Site& site, std::string_view problem);

}  // namespace giz::ir

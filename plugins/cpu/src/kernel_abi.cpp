// Naming a kernel's symbols.
#include "plugins/cpu/src/kernel_abi.hpp"

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/system.hpp"
#include "codegen/src/support/text.hpp"
#include "plugins/common/src/hash.hpp"

namespace giz::cpu {

KernelSymbols::KernelSymbols(const ir::Program& program) {
  // Code for Windows is called in another way, so that no other system's object may pass for it.
  entry = formatted("{}.{:016x}{}", ir::entry_name(program), hash_of(ir::fingerprint(program)),
                    on_windows ? ".windows" : "");
  frame_bytes = entry + ".frame_bytes";
}

}  // namespace giz::cpu

#include "plugins/hip/src/print/intrinsics.hpp"

#include <vector>

#include "codegen/src/support/fail.hpp"

namespace giz::hip {

llvm_ir::Value call_intrinsic(llvm_ir::Writer& out, const Architecture& chip, const Intrinsic& intrinsic,
                              std::optional<llvm_ir::Type> result, List<llvm_ir::Value> arguments) {
  const std::string function = formatted("llvm.amdgcn.{}", intrinsic.name);
  if (!intrinsic.is_on(chip)) throw_error(GpuError::Kind::compile, "{} lacks {}", chip.name, function);

  std::vector<std::string> types;
  for (const llvm_ir::Value& argument : arguments) types.push_back(argument.type.text());
  const std::string given = joined(types), returned = result ? result->text() : "void";
  if (given != intrinsic.parameters || returned != intrinsic.result)
    throw_error(GpuError::Kind::compile, "{} is {} ({}), but was called as {} ({})", function, intrinsic.result,
                intrinsic.parameters, returned, given);
  return out.call(result, function, arguments);
}

}  // namespace giz::hip

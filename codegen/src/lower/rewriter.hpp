// Copying a program while a pass replaces some of its instructions.
#pragma once

#include <functional>
#include <optional>

#include "codegen/src/build/writer.hpp"

namespace giz::ir {

/// Replacements are written in the kernel language. They are verified as they are written, and keep the line of the
/// instruction that they replace.
class Rewriter {
 public:
  /// Gives the value that takes the instruction's place (`Value()` if it has no result), or nothing to copy it.
  using Pass = std::function<std::optional<Value>(const Instruction&)>;

  /// `source` must outlive this. The new program starts with a copy of its tables and no instructions.
  explicit Rewriter(const Module& source);

  [[nodiscard]] const Program& source() const { return source_; }
  /// The new program, whose tables a pass may change before it runs.
  [[nodiscard]] Module& module() const { return writer_->module; }
  [[nodiscard]] Builder& builder() { return builder_; }
  [[nodiscard]] giz::Memory memory(Id row) const;

  // The current instruction's operands: as in the source, and as what took their place.
  [[nodiscard]] Id source_operand(std::size_t position) const;
  [[nodiscard]] Value value(std::size_t position) const;
  [[nodiscard]] Variable variable(std::size_t position) const;
  [[nodiscard]] std::vector<Id> operands() const;

  /// Adds an instruction that the kernel language has no word for.
  Value emit(Op op, Type type, List<Id> operands = {}, std::int64_t immediate = 0) const;
  [[nodiscard]] static Id id_of(const Value& value) { return detail::Access::handle(value).id; }

  /// Calls `pass` for each instruction in turn, and gives the new program.
  [[nodiscard]] Module run(const Pass& pass);

 private:
  Program source_;
  std::shared_ptr<detail::Writer> writer_;
  Builder builder_;
  std::vector<Id> replacements_;
};

}  // namespace giz::ir

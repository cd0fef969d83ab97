#include "codegen/src/lower/rewriter.hpp"

namespace giz::ir {

using detail::Access;
using detail::Site;

Rewriter::Rewriter(const Module& source)
    : source_(source.view()), writer_(std::make_shared<detail::Writer>()), builder_(Access::builder(writer_)) {
  writer_->module = source;
  writer_->module.instructions.clear();
  writer_->module.operands.clear();
}

giz::Memory Rewriter::memory(Id row) const { return Access::make_memory({writer_, row}, module().memories[row].dtype); }

Id Rewriter::source_operand(std::size_t position) const {
  return source_.operands_of(source_.instructions[replacements_.size()])[position];
}

Value Rewriter::value(std::size_t position) const {
  return Access::make<Value>({writer_, replacements_[source_operand(position)]});
}

Variable Rewriter::variable(std::size_t position) const {
  return Access::make<Variable>({writer_, replacements_[source_operand(position)]});
}

std::vector<Id> Rewriter::operands() const {
  const Instruction& instruction = source_.instructions[replacements_.size()];
  std::vector<Id> ids(instruction.operand_count);
  for (std::size_t position = 0; position < ids.size(); ++position) {
    const Id id = source_operand(position);
    ids[position] = info_of(instruction.op).names_instruction(position) ? replacements_[id] : id;
  }
  return ids;
}

Value Rewriter::emit(Op op, Type type, List<Id> operands, std::int64_t immediate) const {
  return Site(info_of(op).name, writer_, Location::current()).emit(op, type, operands, immediate);
}

Module Rewriter::run(const Pass& pass) {
  for (const Instruction& instruction : source_.instructions) {
    const Site site(info_of(instruction.op).name, writer_, source_.lines[instruction.line]);
    std::optional<Value> replacement = pass(instruction);
    if (!replacement) replacement = site.emit(instruction.op, instruction.type, operands(), instruction.immediate);
    replacements_.push_back(id_of(*replacement));
  }
  writer_->finished = true;
  return writer_->module;
}

}  // namespace giz::ir

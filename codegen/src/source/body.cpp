#include "codegen/src/source/body.hpp"

#include "codegen/src/support/fail.hpp"

namespace giz::source {
namespace {

using ir::Op;

const Spelling* find_spelling(std::span<const Spelling> rows, Op op, DType result, DType last_operand) {
  for (const Spelling& row : rows)
    if (row.op == op && row.last_operand.has(last_operand) && row.result.has(result)) return &row;
  return nullptr;
}

bool works_on_each_element(const ir::Program& program, const ir::Instruction& instruction) {
  const ir::OpInfo& info = ir::info_of(instruction.op);
  if (info.effect != ir::Effect::none || info.operands.empty() || !info.names_instruction(0)) return false;
  return program.type_of(program.operands_of(instruction)[0]).elements == instruction.type.elements;
}

}  // namespace

std::string Body::print() {
  values_.reserve(program_.instructions.size());
  for (const ir::Instruction& instruction : program_.instructions) values_.push_back(print(instruction));
  return std::move(text_);
}

void Body::append_line(std::string_view text) { text_.append(2 * depth_, ' ').append(text) += '\n'; }

void Body::open(std::string_view heading) {
  line("{} {{", heading);
  ++depth_;
}

void Body::close() {
  --depth_;
  line("}}");
}

std::string Body::define(DType dtype, std::string_view expression, Binding binding) {
  std::string name = fresh_name();
  line("{} = {};", dialect_.declaration(dtype, name, binding), expression);
  return name;
}

std::string Body::spell(Op op, DType result, DType last_operand, const Elements& operands) const {
  return filled(pattern_of(op, result, last_operand), result, operands);
}

std::string_view Body::pattern_of(Op op, DType result, DType last_operand) const {
  const Spelling* row = find_spelling(dialect_.spellings(), op, result, last_operand);
  if (row == nullptr) row = find_spelling(common_spellings(), op, result, last_operand);
  if (row == nullptr) {
    throw_unavailable("kernel `{}` has a `{}` from {} to {}, which its target's language lacks", program_.name,
                      ir::info_of(op).name, name_of(last_operand), name_of(result));
  }
  return row->pattern;
}

std::string Body::filled(std::string_view pattern, DType result, const Elements& operands) const {
  std::string text;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '$') {
      text += pattern[at];
      continue;
    }
    switch (const char key = pattern[++at]) {
      case 'T': text += dialect_.type_name(result); break;
      case 'M': append_formatted(text, "{}", 8 * size_of(result) - 1); break;
      default: text += operands[static_cast<std::size_t>(key - '0')];
    }
  }
  return text;
}

Elements Body::print(const ir::Instruction& instruction) {
  const ir::Table<ir::Id> in = program_.operands_of(instruction);
  const DType dtype = instruction.type.dtype;
  const bool names_variable = instruction.op == Op::get || instruction.op == Op::set;
  if (dialect_.holds_apart(names_variable ? in[0] : current())) return dialect_.print(*this, instruction);
  switch (instruction.op) {
    case Op::constant:
      return {define(dtype, dialect_.constant(dtype, static_cast<std::uint64_t>(instruction.immediate)))};
    case Op::splat: return Elements(instruction.type.elements, single(in[0]));
    case Op::extract: return {elements(in[0])[static_cast<std::size_t>(instruction.immediate)]};
    case Op::pack: {
      Elements packed;
      for (const ir::Id element : in) packed.push_back(single(element));
      return packed;
    }
    case Op::variable: return copy(dtype, in[0], Binding::variable);
    case Op::get: return copy(dtype, in[0], Binding::fixed);
    case Op::set:
      for (std::size_t at = 0; const std::string& name : elements(in[0])) line("{} = {};", name, elements(in[1])[at++]);
      return {};
    case Op::if_begin: open(formatted("if ({})", dialect_.condition(*this, single(in[0])))); return {};
    case Op::if_else:
      --depth_;
      open("} else");
      return {};
    case Op::loop_begin: return print_loop(instruction);
    case Op::while_begin: open("while (true)"); return {};
    case Op::while_test: line("if (!{}) {{ break; }}", dialect_.condition(*this, single(in[0]))); return {};
    case Op::if_end:
    case Op::loop_end:
    case Op::while_end: close(); return {};
    default:
      return works_on_each_element(program_, instruction) ? print_each_element(instruction)
                                                          : dialect_.print(*this, instruction);
  }
}

Elements Body::print_each_element(const ir::Instruction& instruction) {
  const ir::Table<ir::Id> in = program_.operands_of(instruction);
  const DType dtype = instruction.type.dtype, last_operand = program_.type_of(in[in.size() - 1]).dtype;
  if ((instruction.op == Op::cast || instruction.op == Op::bitcast) && dtype == last_operand) return elements(in[0]);
  std::string_view pattern = dialect_.special_pattern(*this, instruction);
  if (pattern.empty()) pattern = pattern_of(instruction.op, dtype, last_operand);
  Elements result, operands(in.size());
  for (std::size_t at = 0; at < instruction.type.elements; ++at) {
    for (std::size_t position = 0; position < in.size(); ++position) operands[position] = elements(in[position])[at];
    result.push_back(define(dtype, filled(pattern, dtype, operands)));
  }
  return result;
}

Elements Body::print_loop(const ir::Instruction& instruction) {
  const ir::Table<ir::Id> in = program_.operands_of(instruction);
  const DType dtype = instruction.type.dtype;
  const std::string counter = fresh_name();
  open(formatted("for ({} = {}; {}; {} = {})", dialect_.declaration(dtype, counter, Binding::variable), single(in[0]),
                 dialect_.condition(*this, formatted("{} < {}", counter, single(in[1]))), counter,
                 spell(Op::add, dtype, dtype, {counter, single(in[2])})));
  return {counter};
}

Elements Body::copy(DType dtype, ir::Id value, Binding binding) {
  Elements names;
  for (const std::string& element : elements(value)) names.push_back(define(dtype, element, binding));
  return names;
}

}  // namespace giz::source

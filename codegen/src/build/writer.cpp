#include "codegen/src/build/writer.hpp"

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/fail.hpp"

namespace giz::detail {
namespace {

constexpr std::size_t most_instructions = std::size_t{1} << 22;

ir::SourceLine line_of(Location location) { return {location.file_name(), location.line()}; }

ir::SourceLine line_in(const Writer* writer, Location location) {
  const bool asks_front_end = writer != nullptr && writer->locate != nullptr && writer->line == ir::no_id;
  return asks_front_end ? writer->locate() : line_of(location);
}

std::shared_ptr<Writer> writer_of(std::string_view operation, std::initializer_list<const Operand*> operands) {
  for (const Operand* operand : operands)
    if (Access::number(*operand) == nullptr) return Access::handle(Access::value(*operand)).writer;
  throw_usage("{}: {}: numbers alone have no dtype and no kernel. Make one a value with Builder::constant",
              ir::to_string(line_of(Access::location(**operands.begin()))), operation);
}

[[noreturn]] void refuse_reassignment(const ir::Module& module, const Bodies::Reassignment& found) {
  throw_usage(
      "{}: kernel `{}`: =: a Value or Memory from outside the {} at {} is read and then reassigned inside it, but the "
      "body runs only once, on the host. Keep what changes in a Variable, or give the new value a name of its own",
      ir::to_string(module.lines[found.line]), module.name, found.body.noun(),
      ir::to_string(module.lines[found.body.line]));
}

}  // namespace

ir::Type type_of(const Value& value) {
  const Handle& handle = Access::handle(value);
  if (!handle.writer) throw_usage("the Value is empty: take one from a Builder");
  return handle.writer->module.instructions[handle.id].type;
}

Site::Site(std::string_view operation, std::initializer_list<const Operand*> operands)
    : Site(operation, writer_of(operation, operands), Access::location(**operands.begin())) {}

Site::Site(std::string_view operation, const std::shared_ptr<Writer>& writer, Location location)
    : Site(operation, writer, line_in(writer.get(), location)) {}

Site::Site(std::string_view operation, std::shared_ptr<Writer> writer, ir::SourceLine line)
    : writer_(std::move(writer)) {
  if (!writer_) throw_usage("{}: {}: it was given an empty or moved-from handle", ir::to_string(line), operation);
  if (writer_->finished)
    throw_usage("{}: {}: kernel `{}` is already finished", ir::to_string(line), operation, module().name);
  if (const auto& found = writer_->bodies.reassignment()) refuse_reassignment(module(), *found);
  if (writer_->line != ir::no_id) return;

  std::vector<ir::SourceLine>& lines = module().lines;
  if (lines.empty() || lines.back().line != line.line || lines.back().file != line.file) lines.push_back(line);
  writer_->line = static_cast<ir::Id>(lines.size() - 1);
  writer_->operation = operation;
  outermost_ = true;
}

Site::~Site() {
  if (outermost_) writer_->line = ir::no_id;
}

void Site::refuse(std::string_view problem) const {
  throw_usage("{}: kernel `{}`: {}: {}", ir::to_string(module().lines[writer_->line]), module().name,
              writer_->operation, problem);
}

void Site::need(bool Target::* has, std::string_view name) const {
  const std::optional<Target>& target = writer_->target;
  if (!target) fail("it needs a Builder made with a Target that has `{}`", name);
  if (!(*target.*has)) fail("the target {}:{} lacks `{}`", target->kind, target->arch, name);
}

ir::Id Site::row_of(const Handle& handle) const {
  if (!handle.writer) fail("it was given an empty or moved-from handle");
  if (handle.writer != writer_) fail("it was given a part of another kernel, `{}`", handle.writer->module.name);
  if (const Bodies::Body* body = writer_->bodies.outlived_by(handle)) {
    fail(
        "a Value or Memory that was reassigned in the {} at {} is used outside the branch or loop. Carry it out in a "
        "Variable, or choose with `select`",
        body->noun(), ir::to_string(module().lines[body->line]));
  }
  writer_->bodies.note_read(handle);
  return handle.id;
}

Value Site::emit(ir::Op op, ir::Type type, List<ir::Id> operands, std::int64_t immediate) const {
  ir::Module& program = module();
  if (program.instructions.size() == most_instructions) fail("the kernel has over {} operations", most_instructions);
  const auto first_operand = static_cast<ir::Id>(program.operands.size());
  program.operands.insert(program.operands.end(), operands.begin(), operands.end());
  program.instructions.push_back(
      {op, type, static_cast<std::uint16_t>(operands.size()), first_operand, writer_->line, immediate});
  if (const ir::Problem problem = writer_->verifier.accept(program.view())) {
    program.instructions.pop_back();
    program.operands.resize(first_operand);
    refuse(*problem);
  }
  return Access::make<Value>(handle(static_cast<ir::Id>(program.instructions.size() - 1)));
}

ir::Id Site::add_text(std::string_view text) const {
  std::vector<char>& all = module().text;
  const auto place = static_cast<ir::Id>(all.size());
  all.insert(all.end(), text.begin(), text.end());
  all.push_back('\0');
  return place;
}

Value Site::constant(DType dtype, const Scalar& number) const {
  if (!ir::dtypes::any.has(dtype)) fail("devices do not compute in {}", name_of(dtype));
  if (!number.fits(dtype))
    fail("the number {} does not fit {}. Write one that does, or use a dtype that holds it", number.to_string(),
         name_of(dtype));
  return emit(ir::Op::constant, {dtype, 1}, {}, static_cast<std::int64_t>(number.bits(dtype)));
}

Value Site::value(const Operand& operand, DType dtype) const {
  if (const Scalar* number = Access::number(operand)) return constant(dtype, *number);
  return Access::make<Value>(handle(id(Access::value(operand))));
}

Value Site::value(const Operand& operand, ir::Type type) const {
  Value given = value(operand, type.dtype);
  const ir::Type given_type = type_of(given);
  if (given_type == type) return given;
  if (given_type == ir::Type{type.dtype, 1}) return emit(ir::Op::splat, type, {id(given)});
  fail("it was given {} where it needs {}{}", ir::to_string(given_type), ir::to_string(type),
       given_type.dtype == type.dtype ? "" : ". Cast it first");
}

Value Site::index(const Operand& operand) const {
  const Scalar* number = Access::number(operand);
  return value(operand, number != nullptr && !number->fits(DType::i32) ? DType::i64 : DType::i32);
}

ir::Type Site::common_type(std::initializer_list<const Operand*> operands) const {
  ir::Type common = {DType::i32, 0};
  const Scalar* real = nullptr;
  for (const Operand* operand : operands) {
    if (const Scalar* number = Access::number(*operand)) {
      if (number->is_real()) real = number;
      continue;
    }
    const ir::Type type = module().instructions[id(Access::value(*operand))].type;
    if (common.elements != 0 && type.dtype != common.dtype)
      fail("it mixes {} and {}. Cast one of them first", name_of(common.dtype), name_of(type.dtype));
    if (common.elements > 1 && type.elements > 1 && type.elements != common.elements)
      fail("it mixes vectors of {} and of {} elements", common.elements, type.elements);
    common = {type.dtype, std::max(common.elements, type.elements)};
  }
  if (common.elements == 0) return {real != nullptr ? DType::f32 : DType::i32, 1};
  if (real != nullptr && !is_float(common.dtype)) {
    fail(
        "the floating-point number {} does not fit {}, and nothing is promoted. Cast the value to f32, or write an "
        "integer",
        real->to_string(), name_of(common.dtype));
  }
  return common;
}

}  // namespace giz::detail

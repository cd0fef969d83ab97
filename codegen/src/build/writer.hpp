// The state behind a Builder and its values, and the means by which the library's own code adds to it.
#pragma once

#include <giz/kernel/builder.hpp>

#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "codegen/src/build/bodies.hpp"
#include "codegen/src/ir/module.hpp"
#include "codegen/src/ir/verify.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::detail {

inline constexpr ir::Type one_i32 = {DType::i32, 1};

/// An && or || whose right side is the instructions from `first` up to its `result`.
struct ShortCircuit {
  ir::Id left, first, result;
};

/// What shows that a copy of a Variable was taken for its value.
struct VariableUse {
  std::uint32_t sets = 0;
  /// A copy that was read in a loop which opened after it was made, and that loop.
  const Variable* early_copy = nullptr;
  std::uint32_t loop = 0;
};

/// A program under construction. It is valid at every step, but for its open blocks.
class Writer {
 public:
  ir::Module module;
  ir::Verifier verifier;
  std::optional<Target> target;
  /// The shape of a workgroup, if it was given one.
  std::optional<Dim3> threads;
  Bodies bodies;
  std::map<ir::Id, VariableUse> variables;
  std::vector<ShortCircuit> short_circuits;
  bool finished = false;

  /// Set by the outermost Site.
  ir::Id line = ir::no_id;
  std::string_view operation;
  /// A front end's own lines, if it has them.
  ir::SourceLine (*locate)() = nullptr;
};

/// The private side of the public handles.
struct Access {
  template <class T>
  static const Handle& handle(const T& owner) {
    return owner.handle_;
  }
  template <class T>
  static T make(Handle handle) {
    T owner;
    owner.handle_ = std::move(handle);
    return owner;
  }
  static Memory make_memory(Handle handle, DType declared) {
    auto memory = make<Memory>(std::move(handle));
    memory.dtype_ = declared;
    return memory;
  }

  static const Value& value(const Operand& operand) { return operand.value_; }
  /// Null unless the operand is a number.
  static const Scalar* number(const Operand& operand) { return operand.is_number_ ? &operand.number_ : nullptr; }
  static Location location(const Operand& operand) { return operand.location_; }
  static const Operand& operand(const LeftOperand& left) { return left.operand_; }
  static ir::Id right_start(const LeftOperand& left) { return left.right_start_; }

  /// A second builder of the same program, for code that has only a value in hand.
  static Builder builder(std::shared_ptr<Writer> writer) { return Builder(std::move(writer)); }
  static Program program(ir::Module module) {
    Program program;
    program.module_ = std::make_shared<const ir::Module>(std::move(module));
    return program;
  }
  static const ir::Module* module(const Program& program) { return program.module_.get(); }
};

[[nodiscard]] ir::Type type_of(const Value& value);

/// One call by the kernel's author. While it lives, all that is added to the program carries its line, and errors name
/// it: so a library function makes one first, and then uses the public operators freely.
class Site {
 public:
  /// In the program of the operands, at the line of the first. At least one must be a value.
  Site(std::string_view operation, std::initializer_list<const Operand*> operands);
  /// A null writer is a usage error.
  Site(std::string_view operation, const std::shared_ptr<Writer>& writer, Location location);
  Site(std::string_view operation, std::shared_ptr<Writer> writer, ir::SourceLine line);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site();

  [[nodiscard]] Writer& writer() const { return *writer_; }
  [[nodiscard]] ir::Module& module() const { return writer_->module; }
  [[nodiscard]] Builder builder() const { return Access::builder(writer_); }
  [[nodiscard]] Handle handle(ir::Id id) const { return {writer_, id}; }

  /// Throws a usage error with the line and the operation.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<const Args&...> pattern, const Args&... arguments) const {
    refuse(formatted<Args...>(pattern, arguments...));
  }
  void check(const ir::Problem& problem) const {
    if (problem) refuse(*problem);
  }
  /// Refuses unless the builder has a Target for which `has` is set.
  void need(bool Target::* has, std::string_view name) const;

  /// The row of a value, variable or memory, which must belong to this program.
  template <class T>
  [[nodiscard]] ir::Id id(const T& owner) const {
    return row_of(Access::handle(owner));
  }
  /// Adds one verified instruction.
  Value emit(ir::Op op, ir::Type type, List<ir::Id> operands = {}, std::int64_t immediate = 0) const;
  /// Gives its place in the program's text.
  [[nodiscard]] ir::Id add_text(std::string_view text) const;
  [[nodiscard]] Value constant(DType dtype, const Scalar& number) const;

  /// A value as it is, or a number as `dtype`.
  [[nodiscard]] Value value(const Operand& operand, DType dtype) const;
  /// The operand as exactly `type`: a number takes the dtype, and one element is repeated.
  [[nodiscard]] Value value(const Operand& operand, ir::Type type) const;
  /// A value as it is, or a number as i32 or, if that cannot hold it, as i64.
  [[nodiscard]] Value index(const Operand& operand) const;
  /// The one dtype of the operands that are values, with the length of those that are vectors. Numbers alone give
  /// i32, or f32 if one is floating-point; only floats may meet such a number.
  [[nodiscard]] ir::Type common_type(std::initializer_list<const Operand*> operands) const;

 private:
  [[noreturn]] void refuse(std::string_view problem) const;
  [[nodiscard]] ir::Id row_of(const Handle& handle) const;

  std::shared_ptr<Writer> writer_;
  bool outermost_ = false;
};

template <class F>
[[nodiscard]] Value map_elements(const Value& vector, F transform) {
  std::vector<Value> elements(static_cast<std::size_t>(vector.elements()));
  for (int at = 0; Value & element : elements) element = transform(extract(vector, at++));
  return pack(elements);
}

}  // namespace giz::detail

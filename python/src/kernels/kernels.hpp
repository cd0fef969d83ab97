// What the bindings of the kernel language share.
#pragma once

#include "python/src/bindings.hpp"
// After Python.h.
#include <giz/kernel.hpp>

namespace giz::python {

void bind_values(nb::module_& lang);
void bind_builder(nb::module_& lang);
void bind_tiles(nb::module_& module);
void bind_launching(nb::module_& module);
void bind_foreign_calls(nb::module_& module);
void bind_fuse(nb::module_& module);

/// Whether all of the guards that gizgpu/_guards.py made still hold.
[[nodiscard]] bool guards_hold(const nb::tuple& guards);

/// Python's Value. Its subclass Variable fills the second member in place of the first.
struct KernelValue {
  [[nodiscard]] Value get() const { return variable.has_value() ? variable.get() : value; }

  Value value = {};
  Variable variable = {};
};

/// A Builder that knows its Target.
struct KernelBuilder : Builder {
  KernelBuilder(std::string name, Dim3 threads, Target device);

  Target target;
};

// Reading a Variable records an operation and may throw, so arguments wait in these until their call. A list or an
// optional of operands must be bound as one of these too.

struct GivenValue {
  explicit operator Value() const { return nb::inst_ptr<KernelValue>(object)->get(); }

  nb::object object;
};

struct GivenOperand {
  [[nodiscard]] Operand operand() const;
  explicit operator Operand() const { return operand(); }

  /// Null for a number.
  nb::object object = {};
  Scalar number = 0;
};

[[nodiscard]] std::optional<GivenValue> to_value(nb::handle object) noexcept;
[[nodiscard]] std::optional<GivenOperand> to_operand(nb::handle object) noexcept;
[[nodiscard]] std::optional<Dim3> to_dim3(nb::handle object) noexcept;
[[nodiscard]] std::vector<Value> values_of(const std::vector<GivenValue>& given);
[[nodiscard]] std::vector<Operand> operands_of(const std::vector<GivenOperand>& given);

}  // namespace giz::python

namespace nanobind::detail {

template <>
struct type_caster<giz::python::GivenValue>
    : giz::python::ArgumentCaster<giz::python::GivenValue, giz::python::to_value> {
  static constexpr auto Name = const_name<giz::python::KernelValue>();
};

template <>
struct type_caster<giz::Value>
    : giz::python::ArgumentCaster<giz::Value, giz::python::to_value, giz::python::GivenValue> {
  static constexpr auto Name = const_name<giz::python::KernelValue>();
  static handle from_cpp(giz::Value value, rv_policy, cleanup_list* cleanup) noexcept {
    using Held = giz::python::KernelValue;
    return make_caster<Held>::from_cpp(Held{std::move(value)}, rv_policy::move, cleanup);
  }
};

template <>
struct type_caster<giz::python::GivenOperand>
    : giz::python::ArgumentCaster<giz::python::GivenOperand, giz::python::to_operand> {
  static constexpr auto Name = const_name<giz::python::KernelValue>() + const_name(" | float");
};

template <>
struct type_caster<giz::Operand>
    : giz::python::ArgumentCaster<giz::Operand, giz::python::to_operand, giz::python::GivenOperand> {
  static constexpr auto Name = type_caster<giz::python::GivenOperand>::Name;
};

template <>
struct type_caster<giz::Dim3> : giz::python::ArgumentCaster<giz::Dim3, giz::python::to_dim3> {
  static constexpr auto Name = const_name("int | collections.abc.Sequence[int]");
};

}  // namespace nanobind::detail

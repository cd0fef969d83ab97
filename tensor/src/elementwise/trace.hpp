// The record that `fuse` makes while it calls a body with stand-ins for arrays.
#pragma once

#include <map>
#include <optional>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/elementwise/expression.hpp"

namespace giz::tensor {

/// The arguments of a reduction, as a node holds them. The rank that they belong to is known only when it runs.
struct ReducedAxes {
  Axes axes;
  bool keep = false;

  [[nodiscard]] std::uint64_t to_immediate(std::string_view operation) const;
  [[nodiscard]] static ReducedAxes from_immediate(std::uint64_t immediate);
};

/// Adds a reduction of the stand-in `x`, in its dtype, to its trace.
[[nodiscard]] Array trace_reduction(Operation operation, const Argument& x, const ReducedAxes& along);

class Trace : public std::enable_shared_from_this<Trace> {
 public:
  explicit Trace(bool captures) : captures_(captures) {}

  /// The place of `node`. A step that the body repeats is recorded once.
  [[nodiscard]] std::uint32_t add(const Node& node);
  /// The place of a number, which may be the second operand of an operation. It is a parameter of the kernel, unless
  /// a constant makes for simpler code.
  [[nodiscard]] std::uint32_t add_number(const Scalar& number, DType dtype, std::optional<Operation> second_of);
  /// The stand-in for the value of `node`.
  [[nodiscard]] Array stand_in(const Node& node);
  /// The place of a stand-in. A usage error for a real array, or one of another trace, or once the body has returned.
  [[nodiscard]] std::uint32_t node_of(const Argument& array) const;

  /// Calls `body`, and gives what it computes.
  [[nodiscard]] BoundExpression run(const detail::FusedFunction& body, List<DType> inputs);

  /// Whether the body, or one that it has called, captures anything. Another run may then give another result.
  [[nodiscard]] bool captures() const { return captures_; }
  void note_captures() { captures_ = true; }

 private:
  std::vector<Node> nodes_;
  std::map<Node, std::uint32_t> places_;
  std::vector<Scalar> numbers_;
  bool captures_, open_ = true;
};

}  // namespace giz::tensor

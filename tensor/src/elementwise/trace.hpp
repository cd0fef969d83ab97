// The record that `fuse` makes while it calls a body with stand-ins for arrays.
#pragma once

#include <map>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/elementwise/expression.hpp"

namespace giz::tensor {

class Trace : public std::enable_shared_from_this<Trace> {
 public:
  /// The place of `node`. A step that the body repeats is recorded once.
  [[nodiscard]] std::uint32_t add(const Node& node);
  /// The stand-in for the value of `node`.
  [[nodiscard]] Array stand_in(const Node& node);
  /// The place of a stand-in. A usage error for a real array, or one of another trace, or once the body has returned.
  [[nodiscard]] std::uint32_t node_of(const Argument& array) const;

  /// Calls `body`, and gives what it computes.
  [[nodiscard]] static const Expression& of(const std::function<Array(std::span<const Array>)>& body,
                                            List<DType> inputs);

 private:
  std::vector<Node> nodes_;
  std::map<Node, std::uint32_t> places_;
  bool open_ = true;
};

}  // namespace giz::tensor

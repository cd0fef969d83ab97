// One kernel for a whole expression.
#pragma once

#include <giz/array/array.hpp>

#include <concepts>
#include <functional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace giz {

class Fused;

namespace detail {
class FusedBody;

using FusedFunction = std::function<std::vector<Array>(std::span<const Array>)>;

/// An `arity` of 0 takes any number of inputs.
[[nodiscard]] Fused make_fused(std::size_t arity, bool captures, FusedFunction body);
[[nodiscard]] std::vector<Array> run_fused(const Fused& fused, List<Array> inputs);
}  // namespace detail

/// An expression made by `fuse`. Copies share its traces, and it may be called from any thread.
class Fused {
 public:
  Fused() = default;

  /// Runs it, with nothing stored between its operations. The inputs broadcast.
  template <std::same_as<Array>... A>
  [[nodiscard]] Array operator()(const A&... inputs) const {
    return (*this)(List<Array>{inputs...});
  }
  /// The same with a list of inputs.
  [[nodiscard]] Array operator()(List<Array> inputs) const;

  /// False for an empty handle.
  explicit operator bool() const { return body_ != nullptr; }

 private:
  friend detail::ArrayAccess;
  std::shared_ptr<detail::FusedBody> body_;
};

/// The same for a body with several results: a std::array, pair, tuple or vector of Arrays.
template <class Results>
class FusedResults {
 public:
  FusedResults() = default;
  explicit FusedResults(Fused fused) : fused_(std::move(fused)) {}

  template <std::same_as<Array>... A>
  [[nodiscard]] Results operator()(const A&... inputs) const {
    return (*this)(List<Array>{inputs...});
  }
  [[nodiscard]] Results operator()(List<Array> inputs) const {
    std::vector<Array> all = detail::run_fused(fused_, inputs);
    if constexpr (std::same_as<Results, std::vector<Array>>) {
      return all;
    } else {
      Results results;
      std::apply([next = all.begin()](auto&... result) mutable { ((result = *next++), ...); }, results);
      return results;
    }
  }

 private:
  Fused fused_;
};

namespace detail {
template <std::size_t>
using ArrayArgument = const Array&;

template <class F>
[[nodiscard]] auto fuse_span(std::size_t arity, bool captures, F body) {
  using Results = std::decay_t<std::invoke_result_t<F&, std::span<const Array>>>;
  constexpr bool is_one = std::convertible_to<Results, Array>;
  Fused fused = make_fused(arity, captures, [kept = std::move(body)](std::span<const Array> x) mutable {
    if constexpr (is_one)
      return std::vector<Array>{kept(x)};
    else if constexpr (std::same_as<Results, std::vector<Array>>)
      return kept(x);
    else
      return std::apply([](const auto&... result) { return std::vector<Array>{result...}; }, kept(x));
  });
  return std::conditional_t<is_one, Fused, FusedResults<Results>>(std::move(fused));
}

/// Tries one argument more each time, and a span last: a generic lambda would not survive being offered a span.
template <class F, std::size_t... I>
[[nodiscard]] auto fuse_arguments(F body, std::index_sequence<I...>) {
  constexpr std::size_t arity = sizeof...(I);
  constexpr bool captures = !std::is_empty_v<F> && !std::is_pointer_v<F>;
  if constexpr (arity > 8) {
    static_assert(std::is_invocable_v<F&, std::span<const Array>>,
                  "fuse: the body takes one to eight Arrays, or a std::span<const Array>");
    return fuse_span(0, captures, std::move(body));
  } else if constexpr (std::is_invocable_v<F&, ArrayArgument<I>...>) {
    return fuse_span(arity, captures,
                     [kept = std::move(body)](std::span<const Array> x) mutable { return kept(x[I]...); });
  } else {
    return fuse_arguments(std::move(body), std::make_index_sequence<arity + 1>());
  }
}
}  // namespace detail

/// A Fused, or FusedResults if `body` returns several Arrays. It takes one to eight Arrays, or a std::span<const Array>
/// of any length. It may use elementwise operations, `cast`, `where`, `dtype`, reductions other than `argmax` and
/// `argmin`, the softmaxes and other fused expressions; anything else, and a captured Array, is a usage error. A body
/// that captures is traced at each call, and so sees today's numbers; any other, once for each set of dtypes. A new
/// number compiles nothing. 16-bit floats are carried in f32, and rounded only by a `cast` and at the end.
template <class F>
[[nodiscard]] auto fuse(F body) {
  return detail::fuse_arguments(std::move(body), std::make_index_sequence<1>());
}

}  // namespace giz

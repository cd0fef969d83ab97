// Norms, pooling, resizing and sampling.
#include "python/src/bindings.hpp"
// After Python.h.
#include <giz/array/layers.hpp>
#include <giz/array/resampling.hpp>
#include <giz/array/sampling.hpp>

namespace giz::python {
namespace {

void bind_norms(nb::module_& module) {
  const auto weight = "weight"_a = nb::none(), bias = "bias"_a = nb::none();
  const auto eps = "eps"_a = 1e-5;
  def_with_method(module, "softmax", &Array::softmax, "axis"_a = -1, "exp(x) over its sum along the axis.");
  def_with_method(module, "log_softmax", &Array::log_softmax, "axis"_a = -1, "The logarithm of `softmax`.");
  def_with_method(module, "layer_norm", &Array::layer_norm, weight, bias, eps,
                  "(x - mean) / sqrt(variance + eps) * weight + bias, along the last axis.");
  def_with_method(module, "rms_norm", &Array::rms_norm, weight, eps,
                  "x / sqrt(mean(x * x) + eps) * weight, along the last axis.");
  module.def("group_norm", group_norm, "x"_a, "groups"_a, weight, bias, eps, unlocked,
             "As layer_norm, over each sample's groups of channels in x [N, ..., C].");
}

void bind_resampling(nb::module_& module) {
  const auto def_pool = [&](const char* name, decltype(&max_pool) pool, const char* doc) {
    module.def(
        name,
        [pool](const Array& x, const PerAxis& window, const PerAxis& stride, const PerAxis& padding,
               const PerAxis& dilation, bool ceil_mode, bool count_include_pad) {
          return pool(x, {window, stride, padding, dilation, ceil_mode, count_include_pad});
        },
        "x"_a, "window"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1,
        "ceil_mode"_a = false, "count_include_pad"_a = true, unlocked, doc);
  };
  def_pool("max_pool", max_pool, "The largest in each window of x [N, ..., C]. The stride is by default the window.");
  def_pool("avg_pool", avg_pool, "The mean of each window of x [N, ..., C]. The stride is by default the window.");
  module.def(
      "resize",
      [](const Array& x, const PerAxis& sizes, std::string_view mode, bool align_corners) {
        return resize(x, sizes.numbers(),
                      {choice<ResizeMode>("mode", mode, {"nearest", "nearest_exact", "linear"}), align_corners});
      },
      "x"_a, "sizes"_a, nb::kw_only(), "mode"_a = "nearest", "align_corners"_a = false, unlocked,
      "x [N, ..., C], to a size for each spatial axis. The modes are nearest, nearest_exact and linear.");
}

Array draw(const Array& logits, const Term& counter, const Term& temperature, const Term& top_k, const Term& top_p,
           const Term& min_p, std::uint64_t seed, const std::optional<Term>& stream) {
  return sample(logits, counter, {temperature, top_k, top_p, min_p, seed, stream});
}

}  // namespace

void bind_layers(nb::module_& module) {
  bind_norms(module);
  bind_resampling(module);
  module.def("geglu", geglu, "x"_a, unlocked, "gelu of the first half of each row, times the second half.")
      .def("gather_rows", gather_rows, "x"_a, "indices"_a, unlocked, "[B, L, D] and [B, M] give [B, M, D].")
      .def("mean_pool", mean_pool, "x"_a, "mask"_a, unlocked, "Of x [B, L, D], the mean of the rows marked in [B, L].")
      .def("sample", draw, "logits"_a, "counter"_a, nb::kw_only(), "temperature"_a = 1, "top_k"_a = 0, "top_p"_a = 1,
           "min_p"_a = 0, "seed"_a = 0, "stream"_a = nb::none(), unlocked,
           "An int32 draw from the softmax of each row. The counter must be new at each step.\n\n"
           "It and each setting but the seed is a number, or an array with one for each row.");
}

}  // namespace giz::python

// Products with weights of every kind, and convolutions.
#include "python/src/bindings.hpp"
// After Python.h.
#include <giz/array/convolution.hpp>
#include <giz/array/layers.hpp>
#include <giz/array/scaled.hpp>

namespace giz::python {
namespace {

using Weight = std::variant<Array, Quantized, Scaled>;

template <class Packed>
void def_cuts(nb::module_& module) {
  const auto def_cut = [&](const char* name, Packed (*cut)(const Packed&, std::int64_t, std::int64_t)) {
    module.def(name, cut, "w"_a, "begin"_a, "end"_a, unlocked, "A copy of those from `begin` up to `end`.");
  };
  def_cut("copy_of_rows", copy_of_rows);
  def_cut("copy_of_columns", copy_of_columns);
}

void bind_quantized(nb::module_& module) {
  const Quantization usual;
  const auto bits = "bits"_a = usual.bits, group = "group"_a = usual.group;
  const auto affine = "affine"_a = usual.affine;
  nb::class_<Quantized>(module, "Quantized", "A weight [out, in] of 4 to 8 bits, which stays packed on the device.")
      .def(
          "__init__",
          [](Quantized* self, const Shape& shape, const Array& words, const Array& scales,
             const std::optional<Array>& biases, int width, int columns,
             bool is_affine) { new (self) Quantized(shape, {width, columns, is_affine}, words, scales, biases); },
          "shape"_a, "words"_a, "scales"_a, "biases"_a = nb::none(), nb::kw_only(), bits, group, affine, unlocked)
      .def_static(
          "from_",
          [](const Array& weight, int width, int columns, bool is_affine) {
            return Quantized::from(weight, {width, columns, is_affine});
          },
          "weight"_a, nb::kw_only(), bits, group, affine, unlocked,
          "Rounds each group of columns to the nearest of evenly spaced values that span it.")
      .def("dequantize", &Quantized::dequantize, unlocked, "q * scale + bias, in the scales' dtype.")
      .def_prop_ro("shape", &Quantized::shape)
      .def_prop_ro("words", &Quantized::words)
      .def_prop_ro("scales", &Quantized::scales)
      .def_prop_ro("biases", &Quantized::biases)
      .def_prop_ro("bits", [](const Quantized& w) { return w.quantization().bits; })
      .def_prop_ro("group", [](const Quantized& w) { return w.quantization().group; })
      .def_prop_ro("affine", [](const Quantized& w) { return w.quantization().affine; });
  module.def("join_rows", join_rows, "above"_a, "below"_a, unlocked,
             "One weight with the rows of both, or None unless they are packed alike.");
  def_cuts<Quantized>(module);
}

void bind_scaled(nb::module_& module) {
  using Block = std::pair<std::int64_t, std::int64_t>;
  nb::class_<Scaled>(module, "Scaled",
                     "Elements of 8 bits, with a float32 scale for each block of rows and columns. 0 is a whole axis.")
      .def(
          "__init__",
          [](Scaled* self, const Array& values, const Array& scales, Block block) {
            new (self) Scaled(values, scales, {block.first, block.second});
          },
          "values"_a, "scales"_a, "block"_a, unlocked)
      .def_static(
          "from_",
          [](const Array& x, DType dtype, Block block) { return Scaled::from(x, dtype, {block.first, block.second}); },
          "x"_a, "dtype"_a, "block"_a = Block(1, 0), unlocked,
          "Each scale takes its block's greatest magnitude to the dtype's highest number.")
      .def("dequantize", &Scaled::dequantize, unlocked, "value * scale, in float32.")
      .def_prop_ro("shape", &Scaled::shape)
      .def_prop_ro("dtype", &Scaled::dtype)
      .def_prop_ro("values", &Scaled::values)
      .def_prop_ro("scales", &Scaled::scales)
      .def_prop_ro("block", [](const Scaled& x) { return Block(x.block().rows, x.block().columns); });
  def_cuts<Scaled>(module);
}

Array any_linear(const std::variant<Array, Scaled>& x, const Weight& w, std::optional<Array> bias,
                 std::optional<Fused> then, std::vector<Array> with, bool gated, std::optional<DType> dtype,
                 std::optional<Array> experts) {
  const Linear options = {std::move(bias), std::move(then), std::move(with), gated, dtype, std::move(experts)};
  return std::visit([&](const auto& rows, const auto& weight) { return linear(rows, weight, options); }, x, w);
}

void def_convolution(nb::module_& module, const char* name, decltype(&conv) convolve, const char* doc) {
  module.def(
      name,
      [convolve](const Array& x, const Array& w, std::optional<Array> bias, const PerAxis& stride,
                 const PerAxis& padding, const PerAxis& dilation, std::int64_t groups, const PerAxis& output_padding,
                 std::optional<Fused> then, std::vector<Array> with) {
        return convolve(
            x, w,
            {stride, padding, dilation, groups, output_padding, std::move(bias), std::move(then), std::move(with)});
      },
      "x"_a, "w"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, "output_padding"_a = 0, "then"_a = nb::none(), "with_"_a = nb::tuple(), unlocked, doc);
}

}  // namespace

void bind_products(nb::module_& module) {
  bind_quantized(module);
  bind_scaled(module);
  module.def("linear", any_linear, "x"_a, "w"_a, "bias"_a = nb::none(), nb::kw_only(), "then"_a = nb::none(),
             "with_"_a = nb::tuple(), "gated"_a = false, "dtype"_a = nb::none(), "experts"_a = nb::none(), unlocked,
             "then(x @ w.T + bias, *with_), in one kernel.\n\n"
             "If it is `gated`, `then` gets the two halves of each row. The sums are rounded to `dtype`. The int32\n"
             "`experts` [..., P] pick from a weight [E, out, in].");
  module.def(
      "embedding",
      [](const Weight& table, const Array& ids) {
        return std::visit([&](const auto& rows) { return embedding(rows, ids); }, table);
      },
      "table"_a, "ids"_a, unlocked, "A table [V, D] and ids [...] give [..., D].");
  def_convolution(module, "conv", conv,
                  "x [N, ..., C] and w [out, ..., C / groups] give [N, ..., out]. `then` is as for `linear`.");
  def_convolution(module, "conv_transpose", conv_transpose, "The transposed convolution, with the layouts of `conv`.");
  module.def("choose_gemm_device", choose_gemm_device, "gpu"_a, "m"_a, "n"_a, "k"_a, unlocked,
             "That device or the cpu, whichever is faster for a float32 product that starts and ends on the host.");
}

}  // namespace giz::python

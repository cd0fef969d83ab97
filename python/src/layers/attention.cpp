// Attention, and the rotation that gives it positions.
#include "python/src/bindings.hpp"
// After Python.h.
#include <giz/array/attention.hpp>

namespace giz::python {
namespace {

using MaybeArray = const std::optional<Array>&;

Array attend(const Array& q, const Array& k, const Array& v, std::optional<float> scale, MaybeArray mask, bool causal,
             MaybeArray key_lengths, std::optional<std::int64_t> window, std::optional<float> soft_cap,
             MaybeArray sinks, MaybeArray query_lengths, MaybeArray pages, const std::optional<Fused>& score,
             const std::vector<Array>& score_with, const std::optional<BlockMask>& blocks, MaybeArray query_offsets,
             MaybeArray key_offsets, MaybeArray key_scales, MaybeArray value_scales) {
  return sdpa(q, k, v,
              {scale, mask, causal, key_lengths, window, soft_cap, sinks, query_lengths, pages, score, score_with,
               blocks, query_offsets, key_offsets, key_scales, value_scales});
}

Array rotate(const Array& x, float base, MaybeArray positions, MaybeArray frequencies, bool interleaved,
             std::optional<std::int64_t> dimensions) {
  return rope(x, {base, positions, frequencies, interleaved, dimensions});
}

Array rotate_into_cache(const Array& qkv, const Array& keys, const Array& values, float base, MaybeArray positions,
                        MaybeArray frequencies, bool interleaved, std::optional<std::int64_t> dimensions,
                        MaybeArray query_lengths, MaybeArray pages, MaybeArray query_offsets, MaybeArray key_scales,
                        MaybeArray value_scales) {
  return rope_into_cache(qkv, keys, values,
                         {base, positions, frequencies, interleaved, dimensions, query_lengths, pages, query_offsets,
                          key_scales, value_scales});
}

auto unset(const char* keyword) { return nb::arg(keyword) = nb::none(); }

}  // namespace

void bind_attention(nb::module_& module) {
  nb::class_<BlockMask>(module, "BlockMask", "Which keys each query sees, packed once for many calls of `sdpa`.")
      .def_static(
          "from_", [](const Array& mask) { return BlockMask::from(mask); }, "mask"_a, unlocked,
          "From booleans [B, H, Lq, Lk], where true attends.")
      .def_static(
          "from_",
          [](const Shape& shape, const Fused& sees, List<Array> with, const Device& device) {
            return BlockMask::from(with.empty() ? device.get() : device.get(with[0].gpu()), shape, sees, with);
          },
          "shape"_a, "sees"_a, "with_"_a = nb::tuple(), nb::kw_only(), unset("device"), unlocked,
          "From sees(batch, head, query, key, *with_). The shape has 1 for an axis that it does not depend on.")
      .def_prop_ro("shape", &BlockMask::shape)
      .def_prop_ro("words", &BlockMask::words, nb::rv_policy::copy);

  module.def("sdpa", attend, "q"_a, "k"_a, "v"_a, nb::kw_only(), unset("scale"), unset("mask"), "causal"_a = false,
             unset("key_lengths"), unset("window"), unset("soft_cap"), unset("sinks"), unset("query_lengths"),
             unset("pages"), unset("score"), "score_with"_a = nb::tuple(), unset("blocks"), unset("query_offsets"),
             unset("key_offsets"), unset("key_scales"), unset("value_scales"), unlocked,
             "softmax(scale * q @ k.mT) @ v, with no array of scores.\n\n"
             "q is [B, H, Lq, D], k [B, Hkv, Lk, D] and v [B, Hkv, Lk, Dv]. With `causal` the last query sees the\n"
             "last key. Lengths, offsets and pages are int32. All options combine.");
  const auto base = "base"_a = Rope().base;
  module.def("rope", rotate, "x"_a, nb::kw_only(), base, unset("positions"), unset("frequencies"),
             "interleaved"_a = false, unset("dimensions"), unlocked,
             "Turns the pairs of each head of x [B, H, L, D] by their int32 positions.");
  module.def("rope_into_cache", rotate_into_cache, "qkv"_a, "keys"_a, "values"_a, nb::kw_only(), base,
             unset("positions"), unset("frequencies"), "interleaved"_a = false, unset("dimensions"),
             unset("query_lengths"), unset("pages"), unset("query_offsets"), unset("key_scales"), unset("value_scales"),
             unlocked, "Of qkv [B, H + 2 Hkv, L, D] it gives rope(q), and writes rope(k) and v at their positions.");
}

}  // namespace giz::python

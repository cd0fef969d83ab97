// Reductions, running totals, sorts and searches, with the array API standard's result dtypes.
#include "python/src/arrays/promotion.hpp"
// After Python.h.
#include <giz/array/searching.hpp>
#include <giz/array/statistics.hpp>

namespace giz::python {
namespace {

Array as_indices(const Array& indices) { return indices.cast(default_integer); }

/// `total(x)` in `dtype`, which for integers is by default 64 bits wide.
Array total_in(std::optional<DType> dtype, const Array& x, const std::function<Array(const Array&)>& total) {
  if (dtype) return total(x.cast(*dtype)).cast(*dtype);
  if (is_float(x.dtype())) return total(x);
  const DType wide = is_integer(x.dtype()) && !is_signed_integer(x.dtype()) ? DType::u64 : DType::i64;
  // The library widens the narrower ones as it reads them.
  return total(size_of(x.dtype()) == 4 ? x.cast(wide) : x).cast(wide);
}

void bind_reductions(nb::module_& module) {
  const auto axis = "axis"_a = nb::none(), dtype = "dtype"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;
  using Reduction = Array (*)(const Array&, const Axes&, bool);
  const auto def_plain = [&](const char* name, Reduction reduce, const char* doc) {
    def_with_method(module, name, reduce, axis, nb::kw_only(), keepdims, doc);
  };
  const auto def_total = [&](const char* name, Reduction reduce, const char* doc) {
    def_with_method(
        module, name,
        [reduce](const Array& x, const Axes& axes, std::optional<DType> type, bool keep) {
          return total_in(type, x, [&](const Array& terms) { return reduce(terms, axes, keep); });
        },
        axis, nb::kw_only(), dtype, keepdims, doc);
  };
#define GIZ_METHOD(name) [](const Array& x, const Axes& axes, bool keep) { return x.name(axes, keep); }
  def_total("sum", GIZ_METHOD(sum), "Integers are added in 64 bits, and 16-bit floats in float32.");
  def_total("prod", GIZ_METHOD(prod), "The product, in the dtype of `sum`.");
  def_plain("max", GIZ_METHOD(max), "The largest element. NaN wins.");
  def_plain("min", GIZ_METHOD(min), "The smallest element. NaN wins.");
  def_plain("all", GIZ_METHOD(all), "Whether every element is other than 0.");
  def_plain("any", GIZ_METHOD(any), "Whether some element is other than 0.");
#undef GIZ_METHOD
  def_plain("count_nonzero", count_nonzero, "How many elements are other than 0.");
  def_plain(
      "mean", [](const Array& x, const Axes& axes, bool keep) { return as_float(x).mean(axes, keep); },
      "Over no elements it is NaN.");

  const auto def_spread = [&](const char* name, Array (Array::*spread)(const Axes&, bool, double) const,
                              const char* doc) {
    def_with_method(
        module, name,
        [spread](const Array& x, const Axes& axes, double correction, bool keep) {
          return (as_float(x).*spread)(axes, keep, correction);
        },
        axis, nb::kw_only(), "correction"_a = 0.0, keepdims, doc);
  };
  def_spread("var", &Array::var, "The squared deviations from the mean, over their number less `correction`.");
  def_spread("std", &Array::std, "The root of `var`.");

  const auto def_extreme = [&](const char* name, Array (Array::*find)(Axis, bool) const, const char* doc) {
    def_with_method(
        module, name, [find](const Array& x, Axis along, bool keep) { return as_indices((x.*find)(along, keep)); },
        axis, nb::kw_only(), keepdims, doc);
  };
  def_extreme("argmax", &Array::argmax, "The index of the first NaN, or else of the first largest element.");
  def_extreme("argmin", &Array::argmin, "The index of the first NaN, or else of the first smallest element.");

  const auto def_running = [&](const char* name, Array (*running)(const Array&, Axis, bool), const char* doc) {
    module.def(
        name,
        [running](const Array& x, Axis along, std::optional<DType> type, bool include_initial) {
          return total_in(type, x, [&](const Array& terms) { return running(terms, along, include_initial); });
        },
        "x"_a, axis, nb::kw_only(), dtype, "include_initial"_a = false, unlocked, doc);
  };
  def_running("cumulative_sum", cumulative_sum, "Running sums, in the dtype of `sum`.");
  def_running("cumulative_prod", cumulative_prod, "Running products, in the dtype of `sum`.");
  module.def(
      "diff",
      [](const Array& x, Integer along, Integer n, std::optional<Array> before, std::optional<Array> after) {
        return diff(x, {along, n, std::move(before), std::move(after)});
      },
      "x"_a, nb::kw_only(), "axis"_a = -1, "n"_a = 1, "prepend"_a = nb::none(), "append"_a = nb::none(), unlocked,
      "Each element less the one before it, `n` times over.");
}

void bind_sorts(nb::module_& module) {
  const auto def_sort = [&](const char* name, Array (*sort)(const Array&, Integer, SortOrder), const char* doc) {
    def_with_method(
        module, name,
        [sort](const Array& x, Integer axis, bool descending, bool) {
          return sort(x, axis, descending ? SortOrder::descending : SortOrder::ascending);
        },
        "axis"_a = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true, doc);
  };
  def_sort(
      "sort", [](const Array& x, Integer axis, SortOrder order) { return x.sort(axis, order); },
      "Always stable, with NaN as the largest number.");
  def_sort(
      "argsort", [](const Array& x, Integer axis, SortOrder order) { return as_indices(x.argsort(axis, order)); },
      "The indices that sort it.");
  def_with_method(module, "top_k", &Array::top_k, "k"_a,
                  "The `k` largest along the last axis, descending, and their int32 indices.");
}

void bind_searches(nb::module_& module) {
  module.def(
      "_searchsorted",
      [](const Array& sorted, const ArrayOrNumber& values, std::string_view side) {
        const DType dtype = common_dtype({{.array = &sorted}, values});
        return as_indices(searchsorted(sorted.cast(dtype), term_in(dtype, values),
                                       choice<SearchSide>("side", side, {"left", "right"})));
      },
      unlocked);
  module.def(
      "_isin",
      [](const Array& x, const ArrayOrNumber& candidates) {
        const DType dtype = common_dtype({{.array = &x}, candidates});
        return isin(x.cast(dtype), term_in(dtype, candidates));
      },
      unlocked);

  const auto def_sized_by_data = [&](const char* name, std::vector<Array> (*search)(const Array&)) {
    module.def(
        name,
        [search](const Array& x) {
          wait_for_queue(x.gpu());
          return search(x);
        },
        unlocked);
  };
  def_sized_by_data("_nonzero", nonzero);
  def_sized_by_data("_unique_values", [](const Array& x) { return std::vector{unique_values(x)}; });
  def_sized_by_data("_unique_all", [](const Array& x) {
    const UniqueElements all = unique_all(x);
    return std::vector{all.values, as_indices(all.indices), as_indices(all.inverse_indices), as_indices(all.counts)};
  });
}

}  // namespace

void bind_statistics(nb::module_& module) {
  bind_reductions(module);
  bind_sorts(module);
  bind_searches(module);
}

}  // namespace giz::python

// Ranks, and their collectives.
#include "python/src/bindings.hpp"
// After Python.h.
#include <giz/array/group.hpp>

namespace giz::python {

void bind_group(nb::module_& module) {
  nb::class_<Group> groups(module, "Group",
                           "The processes that a launcher started. All make the same calls in the same order.");
  groups
      .def_static(
          "join", [](const Device& device, double timeout) { return Group::join(device.get(), {timeout}); },
          "device"_a = nb::none(), nb::kw_only(), "timeout_seconds"_a = Joining().timeout_seconds, unlocked,
          "Waits for the other ranks. With no launcher, it is a group of one.")
      .def_prop_ro("rank", &Group::rank, "From 0 up to `size`.")
      .def_prop_ro("size", &Group::size)
      .def("all_gather", &Group::all_gather, "x"_a, unlocked, "The ranks' arrays, joined along axis 0.")
      .def("all_to_all", &Group::all_to_all, "x"_a, unlocked, "This rank's part of each rank's array, joined.")
      .def("broadcast", &Group::broadcast, "x"_a, "root"_a, unlocked, "The root's array.")
      .def("send", &Group::send, "x"_a, "to"_a, unlocked, "It may wait for the `receive`.")
      .def("receive", &Group::receive, "dtype"_a, "shape"_a, "from_"_a, unlocked, "What that rank sends.")
      .def("barrier", &Group::barrier, unlocked, "Waits until every rank's queue has come here.");

  const auto def_reduction = [&](const char* name, Array (Group::*reduce)(const Array&, Reduce) const,
                                 const char* doc) {
    groups.def(
        name,
        [reduce](const Group& group, const Array& x, std::string_view how) {
          return (group.*reduce)(x, choice<Reduce>("reduce", how, {"sum", "max", "min"}));
        },
        "x"_a, "reduce"_a = "sum", unlocked, doc);
  };
  def_reduction("all_reduce", &Group::all_reduce, "The ranks' arrays, combined by sum, max or min.");
  def_reduction("reduce_scatter", &Group::reduce_scatter, "This rank's part of that, along axis 0.");
}

}  // namespace giz::python

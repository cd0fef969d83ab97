// Targets and programs, and the module's parts for kernels.
#include "python/src/kernels/kernels.hpp"

namespace giz::python {
namespace {

template <class Owner, class Field>
void def_fields(nb::class_<Owner>& owners, std::initializer_list<std::pair<const char*, Field Owner::*>> fields) {
  for (const auto& [name, field] : fields) owners.def_ro(name, field);
}

void bind_targets(nb::module_& module) {
  using Unit = MatrixUnit;
  nb::class_<Unit> units(module, "MatrixUnit", "One family of matrix instructions, such as mma.sync or wgmma.");
  def_fields<Unit, DType>(units, {{"input", &Unit::input}, {"right_input", &Unit::right_input}, {"sum", &Unit::sum}});
  def_fields<Unit, bool>(units, {{"chains", &Unit::chains}, {"reads_shared", &Unit::reads_shared}});
  def_fields<Unit, int>(units, {{"threads", &Unit::threads},
                                {"rows", &Unit::rows},
                                {"columns", &Unit::columns},
                                {"depth", &Unit::depth},
                                {"max_columns", &Unit::max_columns}});

  nb::class_<Target> targets(module, "Target", "A device's limits and capabilities, as in <giz/target.hpp>.");
  targets.def_ro("matrix_units", &Target::matrix_units, "Fastest first.");
  def_fields<Target, std::string>(targets, {{"kind", &Target::kind}, {"arch", &Target::arch}});
  def_fields<Target, int>(targets, {{"subgroup_size", &Target::subgroup_size},
                                    {"max_threads", &Target::max_threads},
                                    {"max_cluster", &Target::max_cluster},
                                    {"max_buffers", &Target::max_buffers},
                                    {"compute_units", &Target::compute_units},
                                    {"vector_bytes", &Target::vector_bytes},
                                    {"vector_registers", &Target::vector_registers}});
  def_fields<Target, std::int64_t>(targets, {{"shared_bytes", &Target::shared_bytes},
                                             {"l1_bytes", &Target::l1_bytes},
                                             {"l2_bytes", &Target::l2_bytes},
                                             {"max_blocks", &Target::max_blocks},
                                             {"max_buffer_bytes", &Target::max_buffer_bytes}});
  def_fields<Target, bool>(targets, {{"has_tma", &Target::has_tma},
                                     {"has_async_copy", &Target::has_async_copy},
                                     {"has_roles", &Target::has_roles},
                                     {"has_register_budgets", &Target::has_register_budgets},
                                     {"has_early_start", &Target::has_early_start},
                                     {"has_narrow_stores", &Target::has_narrow_stores},
                                     {"has_fused_fma", &Target::has_fused_fma},
                                     {"has_f64", &Target::has_f64},
                                     {"has_ordered_atomics", &Target::has_ordered_atomics},
                                     {"has_forward_progress", &Target::has_forward_progress},
                                     {"exact_f32", &Target::exact_f32}});
  class_of<Gpu>().def_prop_ro("target", &Gpu::target, nb::rv_policy::copy, "Its limits and capabilities.");
  module.def(
      "describe", [](std::string_view target) { return describe(target); }, "target"_a, unlocked,
      "The Target of 'cuda:sm_90', 'cpu' and the like. It needs no driver.");
}

void bind_programs(nb::module_& module) {
  nb::class_<Program>(module, "Program", "A traced and verified kernel.")
      .def_prop_ro("name", &Program::name)
      .def_prop_ro("threads", &Program::threads)
      .def("listing", &Program::listing, "Its operations as text, one to a line.");
  module.def(
      "emit", [](const Program& program, std::string_view target) { return emit(program, target); }, "program"_a,
      "target"_a, unlocked, "The source that a target such as 'cuda:sm_90' would compile for the program.");
}

/// A `with` block in which the lines that kernels print go to a function.
class PrintBlock {
 public:
  PrintBlock(Gpu gpu, nb::callable take_line)
      : gpu_(std::move(gpu)), take_line_(new nb::callable(std::move(take_line)), [](nb::callable* unused) {
          const Locked gil;
          delete unused;
        }) {}

  void enter() {
    token_ = gpu_.on_print([take_line = take_line_](std::string_view line) {
      const Locked gil;
      (*take_line)(line);
    });
  }
  void exit() { token_.reset(); }

 private:
  Gpu gpu_;
  std::shared_ptr<nb::callable> take_line_;
  std::shared_ptr<void> token_;
};

void bind_printing_and_tuning(nb::module_& module) {
  nb::class_<PrintBlock>(module, "_PrintBlock")
      .def("__enter__", &PrintBlock::enter, unlocked)
      .def(
          "__exit__", [](PrintBlock& block, const nb::args&) { without_gil([&] { block.exit(); }); },
          nb::sig("def __exit__(self, *raised: object) -> None"));
  class_of<Gpu>()
      .def(
          "on_print", [](const Gpu& gpu, nb::callable take_line) { return PrintBlock(gpu, std::move(take_line)); },
          "take_line"_a, "In its `with` block, a wait gives each line that kernels printed to the function.")
      .def("tunings", &Gpu::tunings, unlocked, "The tuner's known winners, as 'CHOICE KEY' lines.")
      .def("learn", &Gpu::learn, "text"_a, unlocked, "Takes such lines.")
      .def("force", &Gpu::force, "position"_a, unlocked,
           "Every tuning now takes its choice at that position, or its last, and measures nothing; -1 ends that.");
}

}  // namespace

std::optional<Dim3> to_dim3(nb::handle object) noexcept {
  if (const std::optional<Integer> only = to_integer(object)) return Dim3{only->value()};
  std::optional<std::vector<std::int64_t>> sizes = to_integers(object);
  if (!sizes || sizes->empty() || sizes->size() > 3) return std::nullopt;
  const auto along = [&](std::size_t axis) { return axis < sizes->size() ? (*sizes)[axis] : 1; };
  return Dim3{along(0), along(1), along(2)};
}

void bind_kernels(nb::module_& module) {
  bind_targets(module);
  bind_programs(module);
  bind_printing_and_tuning(module);
  nb::module_ lang = module.def_submodule("_lang"), tiles = module.def_submodule("_tiles");
  bind_values(lang);
  bind_builder(lang);
  bind_tiles(tiles);
  bind_launching(module);
  bind_foreign_calls(module);
  bind_fuse(module);
}

}  // namespace giz::python

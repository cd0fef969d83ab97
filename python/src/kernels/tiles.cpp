// The tile layer. Parts keep what they were made from alive, since they refer to it.
#include "python/src/kernels/kernels.hpp"
// After Python.h.
#include <giz/tile.hpp>

namespace giz::python {
namespace {

using namespace tiles;

// Python's functions, as they are written in the stubs.
template <class Result, class... Parameters>
using Function = nb::typed<nb::callable, Result(Parameters...)>;
using RowFunction = std::optional<Function<Value, Value>>;

Value returned_value(const nb::object& result, const char* function) {
  const std::optional<GivenValue> value = to_value(result);
  if (!value) raise_error("TypeError", std::string("`") + function + "` must return a Value.");
  return Value(*value);
}

RowMap row_map(const RowFunction& function, const char* name) {
  if (!function) return {};
  return [map = *function, name](const Value& row) { return returned_value(map(row), name); };
}

std::optional<Value> optional_value(const std::optional<GivenValue>& given) {
  return given ? std::optional<Value>(*given) : std::nullopt;
}

/// Batches along one axis, by their number and their stride.
using GivenAxis = std::optional<std::pair<GivenValue, GivenValue>>;

std::optional<tiles::Axis> batch_axis(const GivenAxis& given) {
  if (!given) return std::nullopt;
  return tiles::Axis{Value(given->first), Value(given->second)};
}

class ComputedSource final : public Source {
 public:
  using Load = Function<Value, Value, Value, Value, int>;
  ComputedSource(DType dtype, Load load, Major major) : dtype_(dtype), major_(major), load_(std::move(load)) {}

  [[nodiscard]] DType dtype() const override { return dtype_; }
  [[nodiscard]] Major major() const override { return major_; }
  [[nodiscard]] Row locate(const Value& batch, const Value& row) const override {
    return {row, cast(row, DType::i64), {batch}};
  }
  [[nodiscard]] Value load(const Row& row, const Value& k_index, int count) const override {
    return returned_value(load_(row.more[0], row.number, k_index, count), "load");
  }

 private:
  DType dtype_;
  Major major_;
  Load load_;
};

class PythonFusion final : public Fusion {
 public:
  using Apply = nb::typed<nb::callable, Value(...)>;
  using Read = std::optional<Function<std::vector<Value>, Value, Value, Value, int>>;
  PythonFusion(Apply apply, Read read) : apply_(std::move(apply)), read_(std::move(read)) {}

  [[nodiscard]] int input_count() const override { return read_ ? 1 : 0; }
  [[nodiscard]] std::vector<Inputs> read(const Value& batch, const Value& row, const Value& column,
                                         List<TilePosition> offsets, int elements) const override {
    std::vector<Inputs> all(offsets.size());
    for (std::size_t run = 0; read_ && run < offsets.size(); ++run)
      for (const nb::handle input : (*read_)(batch, row + offsets[run].row, column + offsets[run].column, elements))
        all[run].push_back(returned_value(nb::borrow(input), "read"));
    return all;
  }
  [[nodiscard]] Value apply(const Inputs& inputs, List<Value> sums) const override {
    nb::list arguments;
    arguments.append(sums[0]);
    for (const Value& input : inputs) arguments.append(input);
    return returned_value(apply_(*arguments), "apply");
  }

 private:
  Apply apply_;
  Read read_;
};

const Fusion& fusion_or_none(const PythonFusion* fusion) { return fusion != nullptr ? *fusion : Fusion::none(); }

void bind_tilings(nb::module_& module) {
  nb::enum_<Side>(module, "Side", "An operand. The right one's rows are the result's columns.")
      .value("left", Side::left)
      .value("right", Side::right);
  nb::enum_<Major>(module, "Major", "Which axis of an operand, seen as [rows, K], has stride 1.")
      .value("k", Major::k)
      .value("mn", Major::mn);

  nb::class_<Tiling> tilings(module, "Tiling", "How a product is cut into tiles, as in <giz/tile/tiling.hpp>.");
  tilings
      .def(nb::init<int, int, int, int, int, int, int, Side, bool, bool, int>(), "rows"_a, "columns"_a, "k"_a,
           "part_rows"_a, "part_columns"_a, "stages"_a = 2, nb::kw_only(), "cluster"_a = 1, "multicast"_a = Side::right,
           "ping_pong"_a = false, "swapped"_a = false, "resident"_a = 1)
      .def_ro("multicast", &Tiling::multicast)
      .def_prop_ro(
          "parts",
          [](const Tiling& self) {
            if (self.part_rows < 1 || self.part_columns < 1)
              raise_error("UsageError", "Tiling: a part has no rows or no columns.");
            return self.parts();
          },
          "How many cover a tile.")
      .def(
          "__eq__", [](const Tiling& a, const Tiling& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Tiling& self) { return (self.rows * 31LL + self.columns) * 31 + self.stages; })
      .def("__repr__", [](const Tiling& self) {
        return nb::str(
                   "Tiling({}, {}, {}, {}, {}, {}, cluster={}, multicast={}, ping_pong={}, swapped={}, resident={})")
            .format(self.rows, self.columns, self.k, self.part_rows, self.part_columns, self.stages, self.cluster,
                    self.multicast, self.ping_pong, self.swapped, self.resident);
      });
  constexpr std::pair<const char*, int Tiling::*> numbers[] = {
      {"rows", &Tiling::rows},           {"columns", &Tiling::columns},           {"k", &Tiling::k},
      {"part_rows", &Tiling::part_rows}, {"part_columns", &Tiling::part_columns}, {"stages", &Tiling::stages},
      {"cluster", &Tiling::cluster},     {"resident", &Tiling::resident}};
  for (const auto& [name, field] : numbers) tilings.def_ro(name, field);
  tilings.def_ro("ping_pong", &Tiling::ping_pong).def_ro("swapped", &Tiling::swapped);

  module.def(
      "find_unit",
      [](const Target& target, DType dtype, bool plain) {
        const MatrixUnit* const unit = find_unit(target, dtype, plain ? Units::plain : Units::all);
        return unit != nullptr ? std::optional(*unit) : std::nullopt;
      },
      "target"_a, "dtype"_a, nb::kw_only(), "plain"_a = false,
      "The target's fastest matrix unit for the dtype. A `plain` one does not read workgroup memory by itself.");
}

void bind_operands(nb::module_& module) {
  nb::class_<Matrix>(module, "Matrix",
                     "An operand, seen as [rows, K]. `pitch` is the stride of the axis that is not the major one, "
                     "`batches` a number and a stride, and `gather` gives the stored row for each of the product's.")
      .def(
          "__init__",
          [](Matrix* self, KernelBuilder& k, const Memory& memory, const Value& rows, const Value& depth,
             const Value& pitch, Major major, int alignment, const GivenAxis& batches, const RowFunction& gather) {
            Matrix matrix = {memory, rows, depth, pitch, major, alignment};
            if (const std::optional<tiles::Axis> axis = batch_axis(batches))
              matrix.batches = Batches{{k.constant(DType::i32, 1), axis->stride}, *axis, axis->size};
            matrix.gather = row_map(gather, "gather");
            new (self) Matrix(std::move(matrix));
          },
          "k"_a, "memory"_a, "rows"_a, "depth"_a, "pitch"_a, nb::kw_only(), "major"_a = Major::k,
          "alignment"_a = widest_alignment, "batches"_a = nb::none(), "gather"_a = nb::none());
  nb::class_<Output>(module, "Result", "A row-major result: C++'s Output. `scatter` gives the place of each row.")
      .def(
          "__init__",
          [](Output* self, const Memory& memory, const Value& m, const Value& n, const Value& pitch,
             Alignment alignment, const GivenAxis& batches, const RowFunction& scatter) {
            new (self) Output{memory, m, n, pitch, alignment, batch_axis(batches), {}, row_map(scatter, "scatter")};
          },
          "memory"_a, "m"_a, "n"_a, "pitch"_a, nb::kw_only(), "alignment"_a = Alignment::vector,
          "batches"_a = nb::none(), "scatter"_a = nb::none());

  nb::class_<Source>(module, "Source", "An operand as threads read it.").def_prop_ro("dtype", &Source::dtype);
  nb::class_<DenseSource, Source>(module, "DenseSource", "A Matrix as a source.")
      .def(nb::init<KernelBuilder&, Matrix>(), "k"_a, "matrix"_a, nb::keep_alive<1, 2>());
  nb::class_<ConvertedSource, Source>(module, "ConvertedSource", "Another source's elements, rounded to a dtype.")
      .def(nb::init<DenseSource, DType>(), "stored"_a, "dtype"_a, nb::keep_alive<1, 2>());
  nb::class_<ComputedSource, Source>(module, "ComputedSource",
                                     "Elements from `load(batch, row, k_index, count)`, which gives a vector along the "
                                     "major axis, with zeros past the edges.")
      .def(nb::init<DType, ComputedSource::Load, Major>(), "dtype"_a, "load"_a, nb::kw_only(), "major"_a = Major::k);
}

void bind_schedulers(nb::module_& module) {
  nb::class_<Scheduler>(module, "Scheduler", "Which tile a workgroup takes next, and which range of K.")
      .def("count", &Scheduler::count, "The pieces of work.");
  nb::class_<TileScheduler, Scheduler>(module, "TileScheduler", "Each tile with all of K, down bands of rows.")
      .def(
          "__init__",
          [](TileScheduler* self, KernelBuilder& k, const Tiling& tiling, const Value& m, const Value& n,
             const Value& depth, const std::optional<GivenValue>& batches) {
            new (self) TileScheduler(k, tiling, {m, n, depth, optional_value(batches)});
          },
          "k"_a, "tiling"_a, "m"_a, "n"_a, "depth"_a, "batches"_a = nb::none(), nb::keep_alive<1, 2>())
      .def_static("count_for", &TileScheduler::count_for, "tiling"_a, "m"_a, "n"_a, "batches"_a = 1,
                  "`count`, for the host.");
  nb::class_<SplitKScheduler, Scheduler>(module, "SplitKScheduler",
                                         "Another's tiles, once for each so many `steps` of K. It takes PartialSums.")
      .def(nb::init<const Scheduler&, Value, Value, Value>(), "tiles"_a, "k_begin"_a, "k_end"_a, "steps"_a,
           nb::keep_alive<1, 2>());
}

void bind_loaders(nb::module_& module) {
  nb::class_<Loader>(module, "Loader", "How an operand reaches workgroup memory.")
      .def("tile", &Loader::tile, "stage"_a, "A full stage, as [rows, K].");
  nb::class_<TmaLoader, Loader>(module, "TmaLoader", "By TMA. The matrix's sizes and pitch are parameters.")
      .def(nb::init<KernelBuilder&, Matrix, const Tiling&, Side>(), "k"_a, "matrix"_a, "tiling"_a, "side"_a,
           nb::keep_alive<1, 2>());
  nb::class_<CopyLoader, Loader>(module, "CopyLoader", "By cp.async, or by plain copies where there is none.")
      .def(nb::init<KernelBuilder&, const DenseSource&, const Tiling&, Side>(), "k"_a, "source"_a, "tiling"_a, "side"_a,
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>());
  nb::class_<RegisterLoader, Loader>(module, "RegisterLoader", "Through registers, for any source.")
      .def(nb::init<KernelBuilder&, const Source&, const Tiling&, Side>(), "k"_a, "source"_a, "tiling"_a, "side"_a,
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>());
}

template <class Staged>
void def_staged_epilogue(nb::module_& module, const char* name, const char* doc) {
  nb::class_<Staged, Epilogue>(module, name, doc)
      .def(
          "__init__",
          [](Staged* self, KernelBuilder& k, const Output& result, const MatrixUnit& unit, const Tiling& tiling,
             const PythonFusion* fusion) { new (self) Staged(k, result, unit, tiling, fusion_or_none(fusion)); },
          "k"_a, "result"_a, "unit"_a, "tiling"_a, "fusion"_a.none() = nb::none(), nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 6>());
}

void bind_epilogues(nb::module_& module) {
  nb::class_<PythonFusion>(module, "Fusion",
                           "`apply(sums, *inputs)` gives a run of outputs. Its inputs are the list from "
                           "`read(batch, row, column, elements)`, whose place may lie past the edges.")
      .def(nb::init<PythonFusion::Apply, PythonFusion::Read>(), "apply"_a, "read"_a = nb::none());
  const nb::class_<Epilogue> epilogues(module, "Epilogue", "What happens to a tile's sums.");
  nb::class_<DirectEpilogue, Epilogue>(module, "DirectEpilogue", "Each thread stores its own outputs.")
      .def(
          "__init__",
          [](DirectEpilogue* self, KernelBuilder& k, const Output& result, const PythonFusion* fusion) {
            new (self) DirectEpilogue(k, result, fusion_or_none(fusion));
          },
          "k"_a, "result"_a, "fusion"_a.none() = nb::none(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 4>());
  def_staged_epilogue<StagedEpilogue>(module, "StagedEpilogue", "Stores row by row, from workgroup memory.");
  def_staged_epilogue<TmaEpilogue>(module, "TmaEpilogue", "TMA stores an aligned result while the threads go on.");
  nb::class_<PartialSums, Epilogue>(module, "PartialSums", "The sums of each range of a split K, in a workspace.")
      .def(
          "__init__",
          [](PartialSums* self, KernelBuilder& k, const Memory& workspace, const Value& m, const Value& n,
             const Value& depth, const std::optional<GivenValue>& batches) {
            new (self) PartialSums(k, workspace, {m, n, depth, optional_value(batches)});
          },
          "k"_a, "workspace"_a, "m"_a, "n"_a, "depth"_a, "batches"_a = nb::none(), nb::keep_alive<1, 2>())
      .def_static(
          "elements_for",
          [](std::int64_t splits, std::int64_t m, std::int64_t n, std::int64_t batches) {
            return PartialSums::elements_for(splits, m, n, batches);
          },
          "splits"_a, "m"_a, "n"_a, "batches"_a = 1, "The size of the workspace.")
      .def(
          "totals",
          [](const PartialSums& self, const Value& splits, const Value& batch, const Value& row, const Value& column,
             int elements) { return self.totals(splits, batch, row, column, elements)[0]; },
          "splits"_a, "batch"_a, "row"_a, "column"_a, "elements"_a,
          "For a second kernel: a run's sums over all ranges.");
}

void bind_mainloops(nb::module_& module) {
  module.def(
      "warp_specialized",
      [](KernelBuilder& k, const MatrixUnit& unit, const Scheduler& scheduler, const Loader& left, const Loader& right,
         const Epilogue& epilogue) {
        warp_specialized(k, k.target, unit, scheduler.tiling(), {scheduler, left, right, epilogue});
      },
      "k"_a, "unit"_a, "scheduler"_a, "left"_a, "right"_a, "epilogue"_a,
      "Producers fill a pipeline while consumers multiply. Run at most `slots` workgroups, in whole clusters.");
  module.def(
      "multistage",
      [](KernelBuilder& k, const MatrixUnit& unit, const Scheduler& scheduler, const Loader& left, const Loader& right,
         const Epilogue& epilogue) { multistage(k, unit, scheduler.tiling(), {scheduler, left, right, epilogue}); },
      "k"_a, "unit"_a, "scheduler"_a, "left"_a, "right"_a, "epilogue"_a,
      "All threads load and then multiply, with a plain unit and no TMA. Run a workgroup for each piece of work.");
  module.def(
      "simt",
      [](KernelBuilder& k, const Scheduler& scheduler, const Source& left, const Source& right,
         const Epilogue& epilogue) { simt(k, scheduler.tiling(), {scheduler, left, right, epilogue}); },
      "k"_a, "scheduler"_a, "left"_a, "right"_a, "epilogue"_a,
      "Fused multiply-adds, on any device. Run a workgroup of `tiling.parts` threads for each piece of work.");
  module.def("warp_specialized_threads", warp_specialized_threads, "unit"_a, "tiling"_a);
  module.def("multistage_threads", multistage_threads, "unit"_a, "tiling"_a);
}

void bind_attention_parts(nb::module_& module) {
  nb::class_<Pipeline>(module, "Pipeline", "Stages that producers fill and consumers drain. `step` counts from 0.")
      .def(nb::init<KernelBuilder&, int, int, int, int>(), "k"_a, "stages"_a, "producers"_a, "consumers"_a,
           "cluster"_a = 1, nb::keep_alive<1, 2>())
      .def_prop_ro("full", &Pipeline::full, nb::rv_policy::copy, "The barriers on which TMA counts its bytes.")
      .def("producer_acquire", &Pipeline::producer_acquire, "slot"_a, "Waits until the stage is empty.")
      .def("producer_commit", &Pipeline::producer_commit, "stage"_a, "One producer's arrival.")
      .def("producer_expect", &Pipeline::producer_expect, "stage"_a, "bytes"_a,
           "The same, and the stage then waits for that many bytes from TMA.")
      .def("consumer_wait", &Pipeline::consumer_wait, "slot"_a, "Waits until the stage is full.")
      .def("consumer_release", &Pipeline::consumer_release, "stage"_a, "thread"_a,
           "All threads of a consumer call it, each with its number among them.");
  nb::class_<OnlineSoftmax>(module, "OnlineSoftmax",
                            "The peak and total weight of each of a thread's rows. With a `rate` a score weighs "
                            "2^(rate x score), by the hardware's approximation, and without it e^score.")
      .def(
          "__init__",
          [](OnlineSoftmax* self, KernelBuilder& k, int rows, const std::optional<GivenValue>& rate) {
            new (self) OnlineSoftmax(k, rows, optional_value(rate));
          },
          "k"_a, "rows"_a, "rate"_a = nb::none(), nb::keep_alive<1, 2>())
      .def("raise_peaks", &OnlineSoftmax::raise, "greatest"_a,
           "Takes each row's greatest score of a new block. Gives the factors by which the sums so far must shrink.")
      .def(
          "weights",
          [](const OnlineSoftmax& self, const Value& scores, const RowFunction& spread) {
            return self.weights(scores, row_map(spread, "spread"));
          },
          "scores"_a, "spread"_a = nb::none(), "`spread` repeats each row's element for all the scores of that row.")
      .def("add", &OnlineSoftmax::add, "weights"_a, "Adds to each row's total.")
      .def("peaks", &OnlineSoftmax::peaks)
      .def("totals", &OnlineSoftmax::totals)
      .def("restart", &OnlineSoftmax::restart, "Goes on with new rows.");
}

}  // namespace

void bind_tiles(nb::module_& module) {
  nb::class_<PipelineSlot>(module, "PipelineSlot", "The turn of a stage that a step, counted from 0, takes.")
      .def_static("of_step", &PipelineSlot::of_step, "step"_a, "stages"_a)
      .def_prop_ro("stage", [](const PipelineSlot& self) { return self.stage; });
  bind_tilings(module);
  bind_operands(module);
  bind_schedulers(module);
  bind_loaders(module);
  bind_epilogues(module);
  bind_mainloops(module);
  bind_attention_parts(module);
}

}  // namespace giz::python

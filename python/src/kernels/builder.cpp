// The Builder, and the memories, tiles and barriers that it hands out.
#include "python/src/kernels/kernels.hpp"
// After Python.h.
#include <giz/ir/program.hpp>

namespace giz::python {
namespace {

/// The line of the innermost Python function that is not the package's own.
ir::SourceLine python_line() {
  static auto* const files = new std::set<std::string>();  // Programs point into it for good.
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    if (nb::object(frame.attr("f_globals").attr("get")("__package__")).equal(nb::str("gizgpu"))) continue;
    const nb::bytes file(frame.attr("f_code").attr("co_filename").attr("encode")("utf-8", "backslashreplace"));
    const int line = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()));
    return {files->emplace(file.c_str()).first->c_str(), static_cast<std::uint32_t>(line)};
  }
  return {};
}

void bind_choices(nb::module_& lang) {
  nb::enum_<Alignment>(lang, "Alignment", "What is known of the address of a vector in memory.")
      .value("vector", Alignment::vector, "A multiple of the vector's size, or of 16 bytes if that is less.")
      .value("element", Alignment::element, "Nothing. A GPU then moves the elements one by one.");
  nb::enum_<Swizzle>(lang, "Swizzle", "Spreads rows of that size over the banks of workgroup memory.")
      .value("none", Swizzle::none)
      .value("bytes32", Swizzle::bytes32)
      .value("bytes64", Swizzle::bytes64)
      .value("bytes128", Swizzle::bytes128);
  nb::enum_<CacheLevel>(lang, "CacheLevel", "How near a prefetch brings memory.")
      .value("first", CacheLevel::first)
      .value("second", CacheLevel::second);
  nb::enum_<MemoryOrder>(lang, "MemoryOrder", "The order that an atomic gives to other accesses, as in C++.")
      .value("relaxed", MemoryOrder::relaxed)
      .value("acquire", MemoryOrder::acquire)
      .value("release", MemoryOrder::release)
      .value("acquire_release", MemoryOrder::acquire_release);
  nb::enum_<Delivery>(lang, "Delivery", "Who receives a `tensor_load`.")
      .value("workgroup", Delivery::workgroup)
      .value("cluster", Delivery::cluster);
}

using OptionalOperand = std::optional<GivenOperand>;

Value load_elements(const Memory& memory, const Operand& index, int elements, const OptionalOperand& when,
                    const Operand& otherwise, Alignment alignment) {
  return when ? memory.load_vector(index, elements, when->operand(), otherwise, alignment)
              : memory.load_vector(index, elements, alignment);
}

void store_elements(const Memory& memory, const Operand& index, const Operand& value, const OptionalOperand& when,
                    Alignment alignment) {
  when ? memory.store_vector(index, value, when->operand(), alignment) : memory.store_vector(index, value, alignment);
}

/// An index counts from the start, so Python's `x[-1]` would reach outside.
Operand subscript(const GivenOperand& index) {
  if (!index.object.is_valid() && index.number.to_double() < 0)
    raise_error("IndexError", "a kernel's memory has no length, so an index cannot be negative.");
  return index.operand();
}

void bind_memory(nb::module_& lang) {
  nb::class_<Memory> memories(lang, "Memory",
                              "A tensor's elements in row-major order, or a piece of workgroup memory. Only the check "
                              "device tests that an index lies inside.");
  memories.def_prop_ro("dtype", &Memory::dtype)
      .def("__getitem__", [](const Memory& self, const GivenOperand& index) { return self.load(subscript(index)); })
      .def("__setitem__", [](const Memory& self, const GivenOperand& index,
                             const Operand& value) { self.store(subscript(index), value); })
      .def(
          "load",
          [](const Memory& self, const Operand& index, const OptionalOperand& when, const Operand& otherwise) {
            return when ? self.load(index, when->operand(), otherwise) : self.load(index);
          },
          "index"_a, "when"_a = nb::none(), "otherwise"_a = 0,
          "One element. Where `when` is false it touches nothing, and gives `otherwise`.")
      .def("load_vector", load_elements, "index"_a, "elements"_a, "when"_a = nb::none(), "otherwise"_a = 0,
           "alignment"_a = Alignment::vector,
           "Consecutive elements. `when` is one boolean for them all, or a vector with one for each.")
      .def("prefetch", &Memory::prefetch, "index"_a, "level"_a = CacheLevel::first,
           "A hint that the element will be read soon. The index may lie outside.")
      .def("compare_exchange", &Memory::compare_exchange, "index"_a, "expected"_a, "desired"_a,
           "order"_a = MemoryOrder::relaxed, "Compares bits, and gives the old value.");
  for (const char* const name : {"store", "store_vector"})
    memories.def(name, store_elements, "index"_a, "value"_a, "when"_a = nb::none(), "alignment"_a = Alignment::vector,
                 "Stores an element or a vector, where `when` holds.");
  using Atomic = Value (Memory::*)(Operand, Operand, MemoryOrder) const;
  constexpr std::pair<const char*, Atomic> atomics[] = {{"atomic_add", &Memory::atomic_add},
                                                        {"atomic_min", &Memory::atomic_min},
                                                        {"atomic_max", &Memory::atomic_max},
                                                        {"atomic_exchange", &Memory::atomic_exchange}};
  for (const auto& [name, atomic] : atomics)
    memories.def(name, atomic, "index"_a, "value"_a, "order"_a = MemoryOrder::relaxed, "Gives the old value.");
  const auto has_no_value = []() -> bool {
    raise_error("TypeError",
                "a tensor in a kernel is memory, and has no value. Load an element, as in `x[0]`; to see whether it "
                "was given, write `x is not None`.");
  };
  memories.def("__bool__", [=](const Memory&) { return has_no_value(); });
  for (const char* const name : {"__eq__", "__ne__"})
    memories.def(name, [=](const Memory&, nb::handle) { return has_no_value(); }, nb::arg().none());
  // Python would otherwise iterate by subscripts, for ever.
  memories.attr("__iter__") = nb::none();
}

void bind_matrix_tier(nb::module_& lang) {
  nb::class_<Tile>(lang, "Tile", "A row-major matrix in workgroup memory, from the element `first`.")
      .def(nb::init<const Memory&, Operand, int, int, int>(), "memory"_a, "first"_a, "rows"_a, "columns"_a,
           "pitch"_a = 0)
      .def_prop_ro("rows", &Tile::rows)
      .def_prop_ro("columns", &Tile::columns)
      .def_prop_ro("memory", &Tile::memory, nb::rv_policy::copy)
      .def("index", &Tile::index, "row"_a, "column"_a, "The index in `memory` of one element.")
      .def("slice", &Tile::slice, "row"_a, "column"_a, "rows"_a, "columns"_a, "A part of it.")
      .def("transposed", &Tile::transposed, "The same memory, with rows and columns exchanged.");
  nb::class_<Accumulator>(lang, "Accumulator", "A matrix of sums, spread over the threads of a matrix unit.")
      .def_prop_ro("elements", &Accumulator::elements, "How many each thread holds.")
      .def(
          "get", [](const Accumulator& self) { return self.get(); },
          "The thread's elements, as a vector. Call `await_multiplies` first.")
      .def("set", &Accumulator::set, "value"_a, "Replaces them.")
      .def(
          "row", [](const Accumulator& self, int element) { return self.row(element); }, "element"_a,
          "Where the thread's element lies.")
      .def(
          "column", [](const Accumulator& self, int element) { return self.column(element); }, "element"_a,
          "Where the thread's element lies.")
      .def(
          "offset",
          [](const Accumulator& self, int element) {
            const TilePosition step = self.offset(element);
            return std::pair<int, int>(step.row, step.column);
          },
          "element"_a, "The rows and columns from a thread's element 0 to this one, the same in all threads.")
      .def(
          "multiply",
          [](const Accumulator& self, const Tile& left, const Tile& right, const Operand& keep) {
            self.multiply(left, right, keep);
          },
          "left"_a, "right"_a, "keep"_a = true,
          "Starts to add left x right. Where `keep` is false the old sums count as zeros.")
      .def(
          "multiply",
          [](const Accumulator& self, const Value& left, const Tile& right, const Operand& keep) {
            self.multiply(left, right, keep);
          },
          "left"_a, "right"_a, "keep"_a = true,
          "The same with another accumulator's elements, cast to the input dtype. The unit must chain.");
  lang.def("portable_matrix_unit", portable_matrix_unit, "input"_a,
           "The unit that every device has, in hardware or not, for float16 or bfloat16.");
}

void bind_async_tier(nb::module_& lang) {
  using Corner = std::vector<GivenOperand>;
  nb::class_<ArrivalBarriers>(lang, "ArrivalBarriers", "A row of mbarriers, at which some arrive and others wait.")
      .def("arrive", &ArrivalBarriers::arrive, "which"_a, "One arrival for each thread that calls it.")
      .def("arrive_expecting", &ArrivalBarriers::arrive_expecting, "which"_a, "bytes"_a,
           "Arrives, and makes the phase wait for that many more bytes from `tensor_load`.")
      .def("arrive_at", &ArrivalBarriers::arrive_at, "which"_a, "rank"_a,
           "Arrives at the barrier of another workgroup of the cluster.")
      .def("await_phase", &ArrivalBarriers::await_phase, "which"_a, "parity"_a,
           "Waits for the end of the phase of that parity. The first has parity 0.");
  nb::class_<TiledView>(lang, "TiledView", "A strided array that one thread copies a box at a time (TMA).")
      .def(
          "tensor_load",
          [](const TiledView& self, const Memory& shared, const Operand& index, const Corner& corner,
             const ArrivalBarriers& barriers, const Operand& which,
             Delivery delivery) { self.tensor_load(shared, index, operands_of(corner), barriers, which, delivery); },
          "shared"_a, "index"_a, "corner"_a, "barriers"_a, "which"_a, "delivery"_a = Delivery::workgroup,
          "Starts to copy the box at `corner`, with zeros past the edges. Its bytes count on barrier `which`.")
      .def(
          "tensor_store",
          [](const TiledView& self, const Memory& shared, const Operand& index, const Corner& corner) {
            self.tensor_store(shared, index, operands_of(corner));
          },
          "shared"_a, "index"_a, "corner"_a, "Starts to copy a box out, less what lies past the edges.");
}

/// Binds methods less their last parameter, the C++ line, which the Builder's locator overrides.
template <class Result, class... Parameters>
struct Located {
  using Method = Result (Builder::*)(Parameters..., Location);
  struct Row {
    const char* name;
    Method method;
    const char* doc;
  };

  template <class... Names>
  static void def(nb::class_<KernelBuilder>& builders, std::initializer_list<Row> rows, const Names&... names) {
    for (const Row& row : rows)
      builders.def(
          row.name, [method = row.method](KernelBuilder& k, Parameters... given) { return (k.*method)(given..., {}); },
          names..., row.doc);
  }
};

void bind_places(nb::class_<KernelBuilder>& builders) {
  constexpr const char *thread = "The thread in its workgroup (threadIdx), along an axis or through all.",
                       *block = "The workgroup (blockIdx), along an axis or through all.",
                       *blocks = "The number of workgroups (gridDim), along an axis or in all.";
  Located<Value>::def(builders, {{"thread", &Builder::thread, thread},
                                 {"block", &Builder::block, block},
                                 {"blocks", &Builder::blocks, blocks},
                                 {"lane", &Builder::lane, "The thread in its subgroup (warp, wave, SIMD-group)."},
                                 {"subgroup", &Builder::subgroup, "The subgroup in its workgroup."}});
  Located<Value, int>::def(
      builders, {{"thread", &Builder::thread, ""}, {"block", &Builder::block, ""}, {"blocks", &Builder::blocks, ""}},
      "axis"_a);
  builders.def(
      "global_index",
      [](KernelBuilder& k, std::optional<int> axis, DType dtype) {
        return axis ? k.global_index(*axis, dtype) : k.global_index(dtype);
      },
      "axis"_a = nb::none(), nb::kw_only(), "dtype"_a = DType::i32, "block * threads + thread.");
}

void bind_declarations(nb::class_<KernelBuilder>& builders) {
  Located<Memory, DType>::def(builders, {{"_input", &Builder::input, ""},
                                         {"_early_input", &Builder::early_input, ""},
                                         {"_output", &Builder::output, ""}});
  Located<Value, DType>::def(builders, {{"_scalar", &Builder::scalar, ""}});
  Located<Value, DType, Scalar>::def(builders, {{"constant", &Builder::constant, "The same number in every thread."}},
                                     "dtype"_a, "number"_a);
  Located<Memory, DType, std::int64_t, Swizzle>::def(
      builders, {{"shared", &Builder::shared, "Workgroup memory (shared memory). Its contents start undefined."}},
      "dtype"_a, "count"_a, "swizzle"_a = Swizzle::none);
  Located<Accumulator, const MatrixUnit&, int, int>::def(
      builders, {{"accumulator", &Builder::accumulator, "Zeros, in a multiple of the unit's shape."}}, "unit"_a,
      "rows"_a, "columns"_a);
  Located<ArrivalBarriers, int, int>::def(
      builders, {{"arrival_barriers", &Builder::arrival_barriers, "Each phase of each barrier takes `arrivals`."}},
      "count"_a, "arrivals"_a);
  builders.def(
      "tiled_view",
      [](KernelBuilder& k, const Memory& buffer, const std::vector<GivenOperand>& sizes,
         const std::vector<GivenOperand>& strides, const std::vector<int>& box,
         Swizzle swizzle) { return k.tiled_view(buffer, operands_of(sizes), operands_of(strides), box, swizzle); },
      "buffer"_a, "sizes"_a, "strides"_a, "box"_a, "swizzle"_a = Swizzle::none,
      "Sizes and strides are parameters or numbers, outermost first. The last stride is 1, and is left out.");
}

void bind_statements(nb::class_<KernelBuilder>& builders) {
  Located<void>::def(
      builders,
      {{"break_loop", &Builder::break_loop, "`break`, for the threads that reach it."},
       {"continue_loop", &Builder::continue_loop, "`continue`, for the threads that reach it."},
       {"exit", &Builder::exit, "`return`, for the threads that reach it. They miss later barriers."},
       {"barrier", &Builder::barrier, "Waits for all threads of the workgroup, and orders their accesses."},
       {"await_grid", &Builder::await_grid, "Lets the kernel start early. From here on, all earlier work is done."},
       {"commit_copies", &Builder::commit_copies, "Closes the thread's batch of `copy_async`s."},
       {"publish_shared", &Builder::publish_shared, "Lets TMA and wgmma see the thread's stores after a barrier."},
       {"cluster_barrier", &Builder::cluster_barrier, "Waits for all threads of the cluster."},
       {"_begin_while", &Builder::begin_while, ""}});
  constexpr const char* awaits = "Waits for all but the thread's newest `pending` ones.";
  Located<void, int>::def(builders,
                          {{"await_multiplies", &Builder::await_multiplies, awaits},
                           {"await_copies", &Builder::await_copies, awaits},
                           {"await_tensor_stores", &Builder::await_tensor_stores, awaits}},
                          "pending"_a = 0);
  Located<void, int>::def(
      builders,
      {{"barrier_among", &Builder::barrier_among, "A named barrier among each run of so many threads."},
       {"set_registers", &Builder::set_registers, "Gives each thread of these four subgroups so many registers."},
       {"set_resident_blocks", &Builder::set_resident_blocks, "So many workgroups are to fit one compute unit."},
       {"set_cluster", &Builder::set_cluster, "Runs each so many consecutive workgroups together."}});
  builders
      .def("copy_async", &Builder::copy_async, "shared"_a, "to"_a, "buffer"_a, "source"_a, "elements"_a,
           "when"_a = true, "Starts to copy 4, 8 or 16 aligned bytes to workgroup memory, or zeros unless `when`.")
      .def("require", &Builder::require, "condition"_a, "message"_a,
           "Where it fails the kernel goes on, and a later wait raises a FaultError.")
      .def("_print", [](KernelBuilder& k, std::string_view text,
                        const std::vector<GivenOperand>& values) { k.print(text, operands_of(values)); })
      .def("_begin_branch", &Builder::begin_branch)
      .def("_end_branch", &Builder::end_branch)
      .def("_begin_loop", &Builder::begin_loop)
      .def("_end_loop", &Builder::end_loop)
      .def("_test_while", &Builder::test_while)
      .def("_end_while", &Builder::end_while)
      .def("_finish", [](KernelBuilder& k) { return k.finish(); });
}

}  // namespace

KernelBuilder::KernelBuilder(std::string name, Dim3 threads, Target device)
    : Builder(std::move(name), threads, device, python_line), target(std::move(device)) {}

void bind_builder(nb::module_& lang) {
  bind_choices(lang);
  bind_memory(lang);
  bind_matrix_tier(lang);
  bind_async_tier(lang);
  nb::class_<KernelBuilder> builders(lang, "BuilderBase", "All of a Builder but Python's syntax for its blocks.");
  builders.def(nb::init<std::string, Dim3, Target>(), "name"_a, "threads"_a, "target"_a)
      .def_ro("target", &KernelBuilder::target, "The device's limits and capabilities.");
  bind_places(builders);
  bind_declarations(builders);
  bind_statements(builders);
}

}  // namespace giz::python

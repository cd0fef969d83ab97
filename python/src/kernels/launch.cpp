// Launching a Python kernel. A call that has been seen before runs no Python but its rule for the workgroups.
#include "python/src/kernels/foreign.hpp"
#include "python/src/kernels/kernels.hpp"
// After Python.h.
#include <boost/container/small_vector.hpp>

#include "codegen/src/ir/module.hpp"
#include "codegen/src/support/fail.hpp"
#include "core/src/library.hpp"

namespace giz::python {
namespace {

template <class T>
using Several = boost::container::small_vector<T, 8>;

template <class T>
List<T> list_of(const Several<T>& items) {
  return std::span(items.data(), items.size());
}

/// A kernel's name, and for each parameter its name and whether it is a constant.
struct Signature {
  std::string name;
  std::vector<std::pair<std::string, bool>> parameters;
};

/// All that a trace knows of a tensor or a number.
struct ArgumentType {
  DType dtype = DType::f32;
  bool is_tensor = false;
};

/// A kernel for one device, one set of dtypes and one set of constants.
struct Compiled {
  struct BufferUse {
    bool is_written = false;
    std::int64_t alignment = 1;
  };

  Compiled(const Gpu& gpu, const Program& program) : kernel(gpu.compile(program)), threads(program.threads()) {
    const ir::Program view = ir::module_of(program).view();
    buffers.resize(view.buffer_count());
    for (const ir::ScalarParameter& scalar : view.scalars) scalars.push_back(scalar.declared);
    for (const ir::Memory& memory : view.memories)
      if (memory.is_buffer()) buffers[memory.parameter].is_written = memory.space == ir::Space::output;
    constexpr ir::OpSet aligned =
        ir::OpSet{}.with({ir::Op::load, ir::Op::load_if, ir::Op::store, ir::Op::store_if, ir::Op::copy_async});
    for (const ir::Instruction& instruction : view.instructions) {
      if (!aligned.has(instruction.op)) continue;
      const ir::Memory& memory =
          view.memories[view.operands_of(instruction)[instruction.op == ir::Op::copy_async ? 2 : 0]];
      if (memory.is_buffer())
        buffers[memory.parameter].alignment = std::max(buffers[memory.parameter].alignment, instruction.immediate);
    }
  }

  Kernel kernel;
  int threads;
  std::vector<BufferUse> buffers;
  std::vector<DType> scalars;
};

/// A key of the kernel's dict of variants. Constants that Python holds equal, such as 1, 1.0 and True, differ in it.
class VariantKey {
 public:
  template <class T>
  void add_bytes(const T& plain) {
    const auto* const first = reinterpret_cast<const char*>(&plain);
    bytes_.insert(bytes_.end(), first, first + sizeof plain);
  }
  void add_address(const void* object) { add_bytes(reinterpret_cast<std::uintptr_t>(object)); }
  void add_constant(nb::handle constant) {
    add_address(constant.type().ptr());
    if (PyTuple_Check(constant.ptr())) {
      add_bytes(nb::len(constant));
      for (const nb::handle item : constant) add_constant(item);
    } else if (PyFloat_Check(constant.ptr())) {
      add_bytes(PyFloat_AsDouble(constant.ptr()));
    } else {
      objects_.push_back(constant);
    }
  }
  [[nodiscard]] nb::object finish() const {
    nb::bytes plain(bytes_.data(), bytes_.size());
    if (objects_.empty()) return plain;
    nb::object key = nb::steal(PyTuple_New(std::ssize(objects_) + 1));
    for (Py_ssize_t at = 0; at < std::ssize(objects_); ++at)
      PyTuple_SetItem(key.ptr(), at, objects_[static_cast<std::size_t>(at)].inc_ref().ptr());
    PyTuple_SetItem(key.ptr(), std::ssize(objects_), plain.release().ptr());
    return key;
  }

 private:
  boost::container::small_vector<char, 256> bytes_;
  Several<nb::handle> objects_;
};

/// One call of a kernel. gizgpu/_kernel.py has the other half: `_specialize` and `_candidates`.
class KernelCall {
 public:
  KernelCall(nb::handle kernel, const Signature& signature, nb::handle variants, nb::handle blocks,
             const nb::tuple& given)
      : kernel_(kernel), signature_(signature), variants_(variants), blocks_(blocks) {
    for (const nb::handle argument : given) take(argument);
  }

  void run() {
    choose_device();
    auto work = [&] {
      for (Tensor& tensor : tensors_) bind(tensor);
      if (!tuned_.empty()) take_choice(fastest_choice());
      launch();
      if (std::ranges::any_of(tensors_, &Tensor::is_borrowed)) finish_for_lenders();
    };
    const auto in_stream =
        std::ranges::find_if(tensors_, [](const Tensor& tensor) { return tensor.foreign.has_value(); });
    if (in_stream != tensors_.end())
      in_stream->foreign->in_its_stream(detail::Callback<void()>::of(work));
    else
      work();
  }

 private:
  /// An `array`, which is ours or borrowed, or else a `foreign` tensor on a GPU.
  struct Tensor {
    std::size_t position;
    Array array = {};
    bool is_borrowed = false;
    std::optional<ForeignTensor> foreign = {};
  };

  [[noreturn]] void refuse(std::size_t position, const std::string& problem, const char* kind = "UsageError") const {
    raise_error(kind, formatted("{}: `{}` {}", signature_.name, signature_.parameters[position].first, problem));
  }

  void take(nb::handle argument) {
    const std::size_t position = arguments_.size();
    arguments_.push_back(argument);
    std::optional<ArgumentType>& type = types_.emplace_back();
    if (signature_.parameters.at(position).second || argument.is_none()) {
      if (argument.is(Py_Ellipsis)) tuned_.push_back(position);
    } else if (nb::isinstance<Array>(argument)) {
      tensors_.push_back({position, *nb::inst_ptr<Array>(argument)});
    } else if (const std::optional<ForeignTensor> foreign =
                   PyLong_Check(argument.ptr()) || PyFloat_Check(argument.ptr()) ? std::nullopt
                                                                                 : ForeignTensor::of(argument)) {
      tensors_.push_back(foreign->is_on_host() ? Tensor{position, foreign->array(), true}
                                               : Tensor{.position = position, .foreign = foreign});
    } else if (const std::optional<ArrayOrNumber> number = to_number(argument)) {  // NumPy's have DLPack too.
      type = {number->kind == DType::i64 ? DType::i32 : number->kind, false};
      scalars_.push_back(number->number);
      scalar_positions_.push_back(position);
    } else if (nb::hasattr(argument, "__dlpack__")) {
      tensors_.push_back({position, borrow_array(argument), true});
    } else {
      refuse(position,
             formatted("is a {}, but must be a tensor with DLPack, a number or None. For anything else, annotate it "
                       "as a lang.Constant.",
                       nb::inst_name(argument).c_str()),
             "TypeError");
    }
  }

  [[nodiscard]] static Gpu device_of(const Tensor& tensor) {
    return tensor.foreign ? tensor.foreign->gpu() : tensor.array.gpu();
  }
  /// The check device can use such memory too.
  [[nodiscard]] static bool is_hosts(const Tensor& tensor) {
    return tensor.is_borrowed && tensor.array.gpu().kind() == "cpu";
  }

  void choose_device() {
    if (const auto placed = std::ranges::find_if_not(tensors_, is_hosts); placed != tensors_.end()) {
      gpu_ = device_of(*placed);
      return;
    }
    gpu_ = without_gil([] { return Device().get(); });
    if (!tensors_.empty() && gpu_.kind() != "check") gpu_ = device_of(tensors_.front());
  }

  void bind(const Tensor& tensor) {
    const bool moves_to_checker = is_hosts(tensor) && gpu_.kind() == "check";
    if (const Gpu own = device_of(tensor); !own.same(gpu_) && !moves_to_checker)
      refuse(tensor.position,
             formatted("is on {}:{}, but another tensor is on {}:{}. Move them to one device.", own.kind(),
                       library::device_index(own), gpu_.kind(), library::device_index(gpu_)));
    if (!(tensor.foreign ? tensor.foreign->is_dense() : tensor.array.dense()))
      refuse(tensor.position, "is a strided view, but a kernel takes elements in row-major order. Make it contiguous.");
    auto [buffer, dtype] =
        tensor.foreign ? tensor.foreign->elements() : std::pair(tensor.array.buffer(), tensor.array.dtype());
    types_[tensor.position] = {dtype, true};
    buffers_.push_back(moves_to_checker ? on_checker(buffer) : std::move(buffer));
  }

  [[nodiscard]] Buffer on_checker(const Buffer& on_host) const {
    const Unlocked gil;
    Buffer same = gpu_.wrap(on_host.bytes() > 0 ? on_host.address() : 0, on_host.bytes(), [on_host] {});
    if (library::is_read_only(on_host)) library::make_read_only(same);
    return same;
  }

  [[nodiscard]] VariantKey variant_key() const {
    VariantKey key;
    key.add_address(&gpu_.target());
    for (std::size_t at = 0; at < arguments_.size(); ++at) {
      if (types_[at])
        key.add_bytes(*types_[at]);
      else
        key.add_constant(arguments_[at]);
    }
    return key;
  }

  /// Null if there is none.
  [[nodiscard]] nb::object known(const nb::object& key) const {
    PyObject* const found = PyDict_GetItemWithError(variants_.ptr(), key.ptr());
    if (found != nullptr || PyErr_Occurred() == nullptr) return nb::borrow(found);
    const nb::python_error error;
    for (std::size_t at = 0; at < arguments_.size(); ++at) {
      if (types_[at] || PyObject_Hash(arguments_[at].ptr()) != -1) continue;
      PyErr_Clear();
      refuse(at, "is a Constant, and so must be hashable. Pass a tuple in place of a list.", "TypeError");
    }
    throw nb::python_error(error);
  }

  /// The arguments as a trace sees them.
  [[nodiscard]] nb::list described() const {
    nb::list all;
    for (std::size_t at = 0; at < arguments_.size(); ++at)
      all.append(types_[at] ? nb::cast(*types_[at], nb::rv_policy::copy) : nb::borrow(arguments_[at]));
    return all;
  }

  /// One choice serves all sizes up to the next power of two.
  [[nodiscard]] std::vector<int> size_classes() const {
    std::vector<int> classes;
    const auto add = [&](double size) { classes.push_back(size > 1 ? std::ilogb(size - 1) + 1 : 0); };
    for (const Buffer& buffer : buffers_) add(static_cast<double>(buffer.bytes()));
    for (const Scalar& scalar : scalars_) add(scalar.is_real() ? 0 : scalar.to_double());
    return classes;
  }

  void take_choice(const nb::object& choice) {
    choice_ = choice;
    for (std::size_t at = 0; at < tuned_.size(); ++at)
      arguments_[tuned_[at]] = PyTuple_GetItem(choice.ptr(), static_cast<Py_ssize_t>(at));
  }

  [[nodiscard]] nb::object fastest_choice() {
    const std::vector<int> classes = size_classes();
    VariantKey sized = variant_key();
    for (const int size : classes) sized.add_bytes(size);
    const nb::object key = sized.finish();
    if (const nb::object winner = known(key); winner.is_valid()) {
      const auto [epoch, choice] = nb::cast<std::pair<std::uint64_t, nb::object>>(winner);
      if (epoch == library::tuning_epoch(gpu_)) return choice;
    }
    const auto [name, choices] =
        nb::cast<std::pair<std::string, nb::list>>(kernel_.attr("_candidates")(gpu_, described()));
    std::vector<std::int64_t> places(choices.size());
    std::iota(places.begin(), places.end(), 0);
    const auto trial = [&, &listed = choices](std::int64_t place) {
      const Locked gil;
      take_choice(listed[place]);
      launch();
    };
    const std::string tuning = formatted("{} {}", name, joined(classes, ","));
    nb::object choice = choices[without_gil([&] { return gpu_.tune(tuning, places, trial); })];
    variants_[key] = nb::make_tuple(library::tuning_epoch(gpu_), choice);
    return choice;
  }

  /// Its members are those of _Variant.
  [[nodiscard]] nb::tuple variant() const {
    const nb::object key = variant_key().finish();
    const nb::object found = known(key);
    if (found.is_valid() && guards_hold(nb::borrow<nb::tuple>(PyTuple_GetItem(found.ptr(), 1))))
      return nb::borrow<nb::tuple>(found);
    return nb::borrow<nb::tuple>(kernel_.attr("_specialize")(key, gpu_, described()));
  }

  /// The rule takes an argument for each place that is an int, and the content of each that is a tuple.
  [[nodiscard]] nb::object by_rule(nb::handle rule, const nb::tuple& places) const {
    if (PyCallable_Check(rule.ptr()) == 0) return nb::borrow(rule);
    const nb::object taken = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(places.size())));
    for (Py_ssize_t at = 0; const nb::handle place : places) {
      const nb::handle argument =
          PyLong_Check(place.ptr()) ? arguments_[PyLong_AsSize_t(place.ptr())] : PyTuple_GetItem(place.ptr(), 0);
      PyTuple_SetItem(taken.ptr(), at++, argument.inc_ref().ptr());
    }
    nb::object result = nb::steal(PyObject_CallObject(rule.ptr(), taken.ptr()));
    if (!result.is_valid()) throw nb::python_error();
    return result;
  }

  [[nodiscard]] Dim3 grid(const nb::tuple& variant) const {
    const nb::object blocks =
        blocks_.is_none() ? by_rule(variant[2], nb::borrow<nb::tuple>(variant[3])) : nb::borrow(blocks_);
    if (const std::optional<Dim3> sizes = to_dim3(blocks)) return *sizes;
    raise_error("TypeError",
                formatted("{0}: its workgroups are {1}, but must be an int, or up to three. Call `{0}[blocks](...)`, "
                          "or give gizgpu.kernel a rule for `blocks`.",
                          signature_.name, nb::repr(blocks).c_str()));
  }

  void check_arguments(const Compiled& compiled) const {
    for (std::size_t at = 0; at < buffers_.size(); ++at) {
      const auto [is_written, alignment] = compiled.buffers[at];
      if (is_written && library::is_read_only(buffers_[at]))
        refuse(tensors_[at].position, "is an Output, but its tensor is read-only. Pass a copy.");
      if (buffers_[at].bytes() > 0 && library::alignment(buffers_[at]) < alignment)
        refuse(tensors_[at].position,
               formatted("does not start at a multiple of {} bytes, as the kernel's vectors need. Pass a copy, or load "
                         "and store with lang.Alignment.element.",
                         alignment));
    }
    for (std::size_t at = 0; at < scalars_.size(); ++at)
      if (!scalars_[at].fits(compiled.scalars[at]))
        refuse(scalar_positions_[at],
               formatted("is {}, which does not fit {}. Annotate it with a dtype that holds it, such as lang.Int64.",
                         scalars_[at].to_string(), python_name(compiled.scalars[at])));
  }

  void launch() const {
    const nb::tuple found = variant();
    const Compiled& compiled = *nb::inst_ptr<Compiled>(PyTuple_GetItem(found.ptr(), 0));
    const Dim3 blocks = grid(found);
    check_arguments(compiled);
    const Unlocked gil;
    gpu_.run(compiled.kernel, blocks, compiled.threads, list_of(buffers_), list_of(scalars_));
  }

  /// Plain DLPack cannot make a lender's later work wait for ours.
  void finish_for_lenders() const {
    const Unlocked gil;
    wait_for_queue(gpu_);
    gpu_.queue().sync();
  }

  nb::handle kernel_;
  const Signature& signature_;
  nb::handle variants_, blocks_;

  // For each parameter. A constant, or None, has no type.
  Several<nb::handle> arguments_;
  Several<std::optional<ArgumentType>> types_;
  Several<std::size_t> tuned_;
  /// Holds the tuned arguments.
  nb::object choice_;

  Gpu gpu_;
  Several<Tensor> tensors_;
  Several<Buffer> buffers_;
  Several<Scalar> scalars_;
  Several<std::size_t> scalar_positions_;
};

}  // namespace

void bind_launching(nb::module_& module) {
  nb::class_<Signature>(module, "_Signature").def(nb::init<std::string, decltype(Signature::parameters)>());
  nb::class_<ArgumentType>(module, "_ArgumentType")
      .def(nb::init<DType, bool>())
      .def_ro("dtype", &ArgumentType::dtype)
      .def_ro("is_tensor", &ArgumentType::is_tensor);
  nb::class_<Compiled>(module, "_Compiled")
      .def(nb::init<const Gpu&, const Program&>(), unlocked)
      .def(
          "slots", [](const Compiled& self, const Gpu& gpu) { return gpu.slots(self.kernel, self.threads); }, unlocked);
  module.def(
      "_launch",
      [](nb::handle kernel, const Signature& signature, const nb::dict& variants, nb::handle blocks,
         const nb::tuple& arguments) { KernelCall(kernel, signature, variants, blocks, arguments).run(); },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace giz::python

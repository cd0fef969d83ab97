#include "python/src/kernels/foreign.hpp"

#include "python/src/kernels/kernels.hpp"
// After Python.h.
#include <giz/array/dlpack.hpp>

#include "codegen/src/support/fail.hpp"
#include "core/src/library.hpp"
#include "tensor/src/array/data.hpp"

namespace giz::python {

/// The table of DLPack 1.3. Each function gives 0, or sets a Python error.
struct ExchangeApi {
  DLPackVersion version;
  const ExchangeApi* older;
  void* allocate;
  int (*borrow)(void* object, DLManagedTensorVersioned** tensor);
  int (*adopt)(DLManagedTensorVersioned* tensor, void** object);
  int (*view)(void* object, DLTensor* tensor);
  int (*current_stream)(DLDeviceType type, std::int32_t index, void** stream);
};

namespace {

void expect_success(int status) {
  if (status != 0) throw nb::python_error();
}

/// What a thread keeps between launches. None of it owns memory or a stream.
struct Recent {
  struct Wrapped {
    void* data = nullptr;
    std::int64_t count = 0;
    DLDataType type = {};
    std::pair<Buffer, DType> elements = {};
  };
  static constexpr int place_bits = 10;

  /// By DLPack's type and index of device.
  [[nodiscard]] static auto& all() {
    thread_local std::map<std::pair<int, int>, Recent> all;
    return all;
  }
  [[nodiscard]] static Recent& on(DLDevice device) {
    const std::pair<int, int> key = {device.device_type, device.device_id};
    Recent& recent = all()[key];
    if (!recent.gpu) recent.gpu = open_dlpack_device(key);
    return recent;
  }

  [[nodiscard]] Wrapped& place_of(const void* data) {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    return wrapped[reinterpret_cast<std::uintptr_t>(data) * golden_ratio >> (64 - place_bits)];
  }

  [[nodiscard]] Queue queue_of(std::uint64_t handle) {
    if (!queue || stream != handle) without_gil([&] { queue = gpu.borrow_queue(handle); });
    stream = handle;
    return queue;
  }

  Gpu gpu;
  std::vector<Wrapped> wrapped = std::vector<Wrapped>(1 << place_bits);
  std::uint64_t stream = 0;
  Queue queue;
};

/// The results of a function, each dense and in memory of its own, as PyTorch asks of an operator.
std::vector<Array> results_apart(nb::handle returned, std::vector<Array> others) {
  std::vector<Array> results;
  if (nb::isinstance<Array>(returned))
    results.push_back(nb::cast<const Array&>(returned));
  else if (!nb::try_cast(returned, results, false))
    raise_error("TypeError", "the operator's function must return an Array, or a tuple of them.");
  const Unlocked gil;
  for (Array& result : results) {
    const auto overlaps = [&](const Array& other) {
      return library::overlap(tensor::data_of(result).buffer, tensor::data_of(other).buffer);
    };
    if (!result.dense() || std::ranges::any_of(others, overlaps)) result = copy_of(result);
    others.push_back(result);
  }
  return results;
}

/// The arguments of a function, with read-only arrays for their tensors. Those end with the call, as the memory may.
class LentArguments {
 public:
  LentArguments(const nb::tuple& given, const Gpu& gpu) {
    for (const nb::handle argument : given) {
      const std::optional<ForeignTensor> tensor = ForeignTensor::of(argument);
      if (!tensor) {
        objects_.append(argument);
        continue;
      }
      if (!tensor->gpu().same(gpu)) throw_usage("the operator's tensors lie on different devices. Move them to one.");
      arrays_.push_back(tensor->array());
      library::make_read_only(tensor::data_of(arrays_.back()).buffer);
      lent_.push_back(nb::cast(arrays_.back(), nb::rv_policy::copy));
      objects_.append(lent_.back());
    }
  }
  LentArguments(const LentArguments&) = delete;
  LentArguments& operator=(const LentArguments&) = delete;
  ~LentArguments() {
    for (const nb::object& array : lent_) nb::inst_ptr<Array>(array)->dispose();
  }

  [[nodiscard]] std::vector<Array> call(nb::handle function) const {
    return results_apart(function(*objects_), arrays_);
  }

 private:
  nb::list objects_;
  std::vector<nb::object> lent_;
  std::vector<Array> arrays_;
};

nb::list call_with_arrays(nb::handle function, const nb::tuple& arguments) {
  std::optional<ForeignTensor> first;
  for (std::size_t at = 0; !first && at < arguments.size(); ++at) first = ForeignTensor::of(arguments[at]);
  if (!first) throw_usage("the operator was given no tensor, and so has no device.");
  const Gpu gpu = first->gpu();
  std::vector<Array> results;
  auto work = [&] { results = LentArguments(arguments, gpu).call(function); };
  std::optional<std::int64_t> stream;
  if (first->is_on_host()) {
    work();
    without_gil([&] { wait_for_queue(gpu); });
  } else {
    constexpr std::int64_t no_order = -1;
    const bool was_captured = first->in_its_stream(detail::Callback<void()>::of(work));
    stream = was_captured ? no_order : static_cast<std::int64_t>(first->stream());
  }
  nb::list tensors;
  for (const Array& result : results) tensors.append(first->like_it(result, stream));
  return tensors;
}

}  // namespace

std::optional<ForeignTensor> ForeignTensor::of(nb::handle object) {
  static const nb::handle name = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  const nb::object capsule = nb::getattr(object.type(), name, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return std::nullopt;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (api != nullptr && api->version.major != 1) api = api->older;
  if (api == nullptr || api->view == nullptr) return std::nullopt;
  ForeignTensor tensor(object, *api);
  expect_success(api->view(object.ptr(), &tensor.view_));
  return tensor;
}

bool ForeignTensor::is_dense() const {
  bool is_in_order = true;
  std::int64_t count = 1;
  for (int axis = view_.ndim; view_.strides != nullptr && axis-- > 0; count *= view_.shape[axis])
    is_in_order = is_in_order && (view_.shape[axis] == 1 || view_.strides[axis] == count);
  return is_in_order || count == 0;
}

Gpu ForeignTensor::gpu() const { return Recent::on(view_.device).gpu; }

std::uint64_t ForeignTensor::stream() const {
  void* stream = nullptr;
  expect_success(api_->current_stream(view_.device.device_type, view_.device.device_id, &stream));
  const bool is_cudas_default = stream == nullptr && view_.device.device_type == kDLCUDA;
  return is_cudas_default ? 1 : reinterpret_cast<std::uintptr_t>(stream);
}

Array ForeignTensor::array() const {
  const Gpu device = gpu();
  DLManagedTensorVersioned* tensor = nullptr;
  if (is_on_host())
    expect_success(api_->borrow(object_.ptr(), &tensor));
  else
    tensor =
        new DLManagedTensorVersioned{{1, 0}, nullptr, [](DLManagedTensorVersioned* self) { delete self; }, 0, view_};
  try {
    return without_gil([&] { return from_dlpack(device, tensor); });
  } catch (...) {
    tensor->deleter(tensor);
    throw;
  }
}

std::pair<Buffer, DType> ForeignTensor::elements() const {
  const auto wrap = [&] {
    const Array whole = array();
    return std::pair(whole.buffer(), whole.dtype());
  };
  Recent& recent = Recent::on(view_.device);
  // A recording refuses work that replaces an older handle.
  if (library::is_recording(recent.gpu)) return wrap();
  void* const data = static_cast<char*>(view_.data) + view_.byte_offset;
  const std::int64_t count = std::reduce(view_.shape, view_.shape + view_.ndim, std::int64_t{1}, std::multiplies());
  Recent::Wrapped& known = recent.place_of(data);
  if (!known.elements.first || known.data != data || known.count != count ||
      std::memcmp(&known.type, &view_.dtype, sizeof known.type) != 0)
    known = {data, count, view_.dtype, wrap()};
  return known.elements;
}

nb::object ForeignTensor::like_it(const Array& array, std::optional<std::int64_t> stream) const {
  DLManagedTensorVersioned* const lent = without_gil([&] { return to_dlpack_versioned(array, {.stream = stream}); });
  void* object = nullptr;
  expect_success(api_->adopt(lent, &object));
  return nb::steal(static_cast<PyObject*>(object));
}

bool ForeignTensor::in_its_stream(detail::Callback<void()> work) const {
  Recent& recent = Recent::on(view_.device);
  const Gpu& gpu = recent.gpu;
  const Queue queue = recent.queue_of(stream());
  const bool is_captured = queue.is_captured() && !library::is_recording(gpu);
  const Unlocked released;
  const OnQueue scope(queue);
  const auto locked_work = [&] {
    const Locked gil;
    work();
  };
  if (is_captured)
    gpu.record(locked_work);
  else
    locked_work();
  return is_captured;
}

void bind_foreign_calls(nb::module_& module) {
  // A device that closed after Python had ended could not give borrowed tensors back.
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] { Recent::all().clear(); }, unlocked));
  module.def("_call_with_arrays", call_with_arrays,
             nb::sig("def _call_with_arrays(function: object, arguments: tuple[object, ...], /) -> list[typing.Any]"));
}

}  // namespace giz::python

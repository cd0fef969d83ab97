// Arrays and weights in files.
#include "python/src/bindings.hpp"
// After Python.h.
#include <giz/array/gguf.hpp>
#include <giz/array/packed_files.hpp>

namespace giz::python {
namespace {

using Path = std::filesystem::path;
using NamedArrays = std::map<std::string, Array>;
/// None is all, where to the library an empty list is.
using Names = std::optional<std::vector<std::string>>;

Tensor downloaded(const Array& x) {
  wait_for_queue(x.gpu());
  return x.to_tensor();
}

std::map<std::string, Tensor> downloaded(const NamedArrays& arrays) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, array] : arrays) tensors.emplace(name, downloaded(array));
  return tensors;
}

List<std::string> listed(const Names& names) { return names ? List<std::string>(*names) : List<std::string>(); }

NamedArrays npz_arrays(const Path& file, const Names& names, const Device& device) {
  NamedArrays arrays;
  if (names && names->empty()) return arrays;
  for (const auto& [name, host] : load_npz(file, listed(names))) arrays.emplace(name, host.on(device.get()));
  return arrays;
}

void bind_numpy_files(nb::module_& module) {
  const auto device = "device"_a = nb::none();
  module
      .def(
          "load_npy", [](const Path& file, const Device& on) { return load_npy(file).on(on.get()); }, "file"_a,
          nb::kw_only(), device, unlocked, "Reads NumPy's format.")
      .def(
          "save_npy", [](const Path& file, const Array& x) { save_npy(file, downloaded(x)); }, "file"_a, "x"_a,
          unlocked, "Replaces the file whole or not at all.")
      .def("load_npz", npz_arrays, "file"_a, "names"_a = nb::none(), nb::kw_only(), device, unlocked,
           "The named arrays of NumPy's archive, or all.")
      .def(
          "save_npz",
          [](const Path& file, const NamedArrays& arrays, bool compressed) {
            save_npz(file, downloaded(arrays), {compressed});
          },
          "file"_a, "arrays"_a, nb::kw_only(), "compressed"_a = false, unlocked,
          "Replaces the file whole or not at all.");
}

void bind_safetensors(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo", "A stored tensor, and where its bytes lie.")
      .def_ro("dtype", &TensorInfo::dtype)
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("file", &TensorInfo::file)
      .def_ro("offset", &TensorInfo::offset)
      .def_ro("nbytes", &TensorInfo::bytes);
  nb::class_<SafeTensors>(module, "SafeTensors", "A file, an index of shards, or a folder. Opening reads no data.")
      .def(nb::init<Path>(), "path"_a, unlocked)
      .def("names", &SafeTensors::names, "Sorted.")
      .def("metadata", &SafeTensors::metadata, "The header's `__metadata__`.")
      .def("info", &SafeTensors::info, "name"_a)
      .def(
          "load",
          [](const SafeTensors& model, const Names& names, const Device& device) {
            return names && names->empty() ? NamedArrays() : model.load(device.get(), listed(names));
          },
          "names"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(), unlocked,
          "Reads the named tensors, or all, straight into device memory.")
      .def(
          "load_into",
          [](const SafeTensors& model, const Array& target, std::string_view name,
             const std::optional<std::vector<std::int64_t>>& begin) {
            begin ? model.load_into(target, name, *begin) : model.load_into(target, name);
          },
          "target"_a, "name"_a, "begin"_a = nb::none(), unlocked,
          "Fills a dense array, in its dtype, with a tensor or with the part of it from the index `begin`.");
  module.def(
      "save_safetensors",
      [](const Path& file, const NamedArrays& arrays, const std::optional<std::map<std::string, std::string>>& notes) {
        save_safetensors(file, downloaded(arrays), notes.value_or(std::map<std::string, std::string>()));
      },
      "file"_a, "arrays"_a, "metadata"_a = nb::none(), unlocked, "Replaces the file whole or not at all.");
}

void bind_packed_files(nb::module_& module) {
  using Model = const SafeTensors&;
  const auto device = "device"_a = nb::none();
  module
      .def(
          "load_mlx",
          [](Model model, std::string_view layer, int bits, int group, bool affine, const Device& on) {
            return load_mlx(model, on.get(), layer, {bits, group, affine});
          },
          "model"_a, "layer"_a, nb::kw_only(), "bits"_a = Quantization().bits, "group"_a = Quantization().group,
          "affine"_a = Quantization().affine, device, unlocked, "A layer's weight as MLX packs it.")
      .def(
          "load_gptq",
          [](Model model, std::string_view layer, int bits, int group, bool v2, const Device& on) {
            return load_gptq(model, on.get(), layer, {bits, group, v2});
          },
          "model"_a, "layer"_a, nb::kw_only(), "bits"_a = Gptq().bits, "group"_a = Gptq().group, "v2"_a = Gptq().v2,
          device, unlocked, "A layer's weight as GPTQ packs it. `v2` is the checkpoint format gptq_v2.")
      .def(
          "load_awq",
          [](Model model, std::string_view layer, int group, const Device& on) {
            return load_awq(model, on.get(), layer, {group});
          },
          "model"_a, "layer"_a, nb::kw_only(), "group"_a = Awq().group, device, unlocked,
          "A layer's weight as AWQ's version gemm packs it.")
      .def(
          "load_fp8",
          [](Model model, std::string_view layer, std::pair<std::int64_t, std::int64_t> block, const Device& on) {
            return load_fp8(model, on.get(), layer, {block.first, block.second});
          },
          "model"_a, "layer"_a, nb::kw_only(), "block"_a = std::pair(128, 128), device, unlocked,
          "A layer's 8-bit weight with its scales. `block` is config.json's weight_block_size.");
}

/// Some vocabularies hold tokens that are parts of characters.
nb::object gguf_object(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "surrogateescape");
}
nb::object gguf_object(const Tensor& numbers) { return to_numpy(numbers); }
nb::object gguf_object(const GgufValue& value);
template <class T>
  requires std::is_arithmetic_v<T>
nb::object gguf_object(T number) {
  return nb::cast(number);
}
template <class T>
nb::object gguf_object(const std::vector<T>& items) {
  nb::list all;
  for (const T& item : items) all.append(gguf_object(item));
  return all;
}
nb::object gguf_object(const GgufValue& value) {
  return std::visit([](const auto& held) { return gguf_object(held); }, static_cast<const GgufValue::variant&>(value));
}

void bind_gguf(nb::module_& module) {
  const auto device = "device"_a = nb::none();
  nb::class_<GgufTensorInfo>(module, "GgufTensorInfo", "What a GGUF file says of a tensor.")
      .def_ro("type", &GgufTensorInfo::type)
      .def_ro("shape", &GgufTensorInfo::shape)
      .def_ro("is_quantized", &GgufTensorInfo::is_quantized);
  nb::class_<Gguf>(module, "Gguf", "A GGUF file, or any part of a split one. Opening reads no data.")
      .def(nb::init<Path>(), "path"_a, unlocked)
      .def("names", &Gguf::names, "Sorted.")
      .def(
          "metadata",
          [](const Gguf& model) {
            nb::dict all;
            for (const auto& [key, value] : model.metadata()) all[gguf_object(key)] = gguf_object(value);
            return all;
          },
          nb::sig("def metadata(self) -> dict[str, typing.Any]"), "An array of numbers is NumPy's.")
      .def("info", &Gguf::info, "name"_a)
      .def(
          "array",
          [](const Gguf& model, std::string_view name, const Device& on) { return model.array(on.get(), name); },
          "name"_a, nb::kw_only(), device, unlocked, "Reads one that is not quantized.")
      .def(
          "quantized",
          [](const Gguf& model, std::string_view name, const Device& on) { return model.quantized(on.get(), name); },
          "name"_a, nb::kw_only(), device, unlocked, "Reads one that is quantized, and stays packed.")
      .def("load_into", &Gguf::load_into, "target"_a, "name"_a, "begin"_a, unlocked,
           "Fills a dense array, in its dtype, with the part of a tensor from the index `begin`.");
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_numpy_files(module);
  bind_safetensors(module);
  bind_packed_files(module);
  bind_gguf(module);
}

}  // namespace giz::python

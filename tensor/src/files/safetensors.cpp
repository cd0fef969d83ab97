// A model's tensors, in one safetensors file or in shards.
#include <algorithm>

#include "core/src/system/paths.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/files/model_folder.hpp"
#include "tensor/src/files/safetensors_format.hpp"
#include "tensor/src/files/stored_elements.hpp"

namespace giz {

namespace fs = std::filesystem;
using tensor::InputFile;
using tensor::refuse_file;
using tensor::StoredTensor;

namespace detail {

struct SafeTensorsContents {
  /// The file or the index.
  fs::path source;
  std::map<fs::path, InputFile> files;
  std::map<std::string, StoredTensor, std::less<>> tensors;
  /// Of all the files together, unless there is a reason why it cannot be given.
  std::map<std::string, std::string> metadata;
  std::string unreadable_metadata;

  [[nodiscard]] std::map<std::string, StoredTensor> open(const fs::path& path) {
    tensor::SafeTensorsHeader header = tensor::read_safetensors_header(files.try_emplace(path, path).first->second);
    if (!header.unreadable_metadata.empty())
      unreadable_metadata = formatted("{}: {}.", path.string(), header.unreadable_metadata);
    for (const auto& [key, value] : header.metadata)
      if (metadata.try_emplace(key, value).first->second != value)
        unreadable_metadata =
            formatted("{}: its shards' metadata differ in \"{}\". Open each shard by itself.", source.string(), key);
    return std::move(header.tensors);
  }

  void open_shards() {
    std::map<fs::path, std::map<std::string, StoredTensor>> headers;
    for (const auto& [name, shard] : tensor::read_safetensors_index(InputFile(source))) {
      if (!headers.contains(shard)) headers.emplace(shard, open(shard));
      const auto found = headers[shard].find(name);
      if (found == headers[shard].end())
        refuse_file(shard, "has no tensor \"{}\", though {} says so.", name, source.filename().string());
      tensors.insert(*found);
    }
  }

  [[nodiscard]] const TensorInfo& find(std::string_view operation, std::string_view name) const {
    const auto found = tensors.find(name);
    if (found == tensors.end())
      throw_usage("{}: `name` is \"{}\", but {} has no such tensor. names() lists its {}.", operation, name,
                  source.string(), tensors.size());
    const StoredTensor& stored = found->second;
    if (!stored.unreadable.empty()) refuse_file(stored.info.file, "the tensor \"{}\" {}.", name, stored.unreadable);
    return stored.info;
  }
};

}  // namespace detail

SafeTensors::SafeTensors(const fs::path& path) {
  const auto opened = std::make_shared<detail::SafeTensorsContents>();
  opened->source = core::is_folder(path) ? tensor::model_in(path) : path;
  if (opened->source.extension() == ".json")
    opened->open_shards();
  else
    opened->tensors.merge(opened->open(opened->source));
  contents_ = opened;
}

const detail::SafeTensorsContents& SafeTensors::contents(std::string_view operation) const {
  if (!contents_) throw_usage("{}: the SafeTensors is empty. Construct it from a path.", operation);
  return *contents_;
}

std::vector<std::string> SafeTensors::names() const {
  std::vector<std::string> sorted;
  for (const auto& entry : contents("names").tensors) sorted.push_back(entry.first);
  return sorted;
}

std::map<std::string, std::string> SafeTensors::metadata() const {
  const detail::SafeTensorsContents& stored = contents("metadata");
  if (!stored.unreadable_metadata.empty()) throw GpuError(GpuError::Kind::file, stored.unreadable_metadata);
  return stored.metadata;
}

TensorInfo SafeTensors::info(std::string_view name) const { return contents("info").find("info", name); }

Tensor SafeTensors::tensor(std::string_view name) const {
  const TensorInfo& stored = contents("tensor").find("tensor", name);
  return {stored.dtype, stored.shape,
          contents_->files.at(stored.file)
              .read(static_cast<std::uint64_t>(stored.offset), static_cast<std::uint64_t>(stored.bytes),
                    formatted("the tensor \"{}\"", name))};
}

std::map<std::string, Array> SafeTensors::load(const Gpu& gpu, List<std::string> names) const {
  const detail::SafeTensorsContents& stored = contents("load");
  tensor::expect_device("load", gpu);
  std::map<std::string, const TensorInfo*> wanted;
  for (const std::string& name : names.empty() ? this->names() : std::vector(names.begin(), names.end())) {
    const TensorInfo& found = stored.find("load", name);
    if (!gpu.supports(found.dtype))
      throw_usage(
          "load: the tensor \"{}\" of {} is {}, which the {} device lacks. Leave it out of `names`, and cast "
          "what tensor() gives.",
          name, found.file.string(), name_of(found.dtype), gpu.kind());
    wanted.emplace(name, &found);
  }

  // In a slab, one tensor that is kept would hold the memory of all. Small blocks do share pages, so the smallest come
  // first: a model's norms then lie together, and not between its matrices.
  std::vector<std::pair<std::string_view, const TensorInfo*>> by_size(wanted.begin(), wanted.end());
  std::ranges::sort(by_size, {}, [](const auto& entry) { return std::pair(entry.second->bytes, entry.first); });

  std::map<std::string, Array> arrays;
  std::map<fs::path, std::vector<FileRead>> reads;
  for (const auto& [name, found] : by_size) {
    const Buffer buffer = gpu.bytes(found->bytes);
    arrays.emplace(name, tensor::dense_array(gpu, buffer, found->dtype, found->shape));
    reads[found->file].push_back({.buffer = buffer, .offset = found->offset, .size = found->bytes});
  }
  for (auto& [path, parts] : reads) {
    std::ranges::sort(parts, {}, &FileRead::offset);  // A disk is fastest in order.
    gpu.read_files(stored.files.at(path).descriptor(), parts);
  }
  return arrays;
}

void SafeTensors::load_into(const Array& target, std::string_view name) const {
  const Shape& shape = contents("load_into").find("load_into", name).shape;
  tensor::Argument("load_into", "target", target).expect_shape(shape);
  load_into(target, name, std::vector<std::int64_t>(shape.size()));
}

void SafeTensors::load_into(const Array& target, std::string_view name, List<std::int64_t> begin) const {
  const TensorInfo& stored = contents("load_into").find("load_into", name);
  tensor::StoredElements{&contents_->files.at(stored.file), name, stored.dtype, stored.shape, stored.offset}.load_into(
      "load_into", target, begin);
}

}  // namespace giz

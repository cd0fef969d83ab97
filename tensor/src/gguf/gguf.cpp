// A model's tensors, in one GGUF file or in the parts of a split one.
#include <list>
#include <utility>

#include "codegen/src/support/path_named.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/files/stored_elements.hpp"
#include "tensor/src/gguf/header.hpp"
#include "tensor/src/gguf/repack.hpp"
#include "tensor/src/quantized/data.hpp"

namespace giz {

namespace fs = std::filesystem;
using tensor::GgufHeader;
using tensor::GgufTensor;
using tensor::InputFile;
using tensor::refuse_file;

namespace {

void expect_block_format(const GgufTensor& stored, std::string_view name) {
  if (tiles::find_block_format(stored.info.type)) return;
  refuse_file(stored.file->path(), "the tensor \"{}\" has the type {}, but of the quantized ones gizgpu reads only {}.",
              name, stored.info.type, joined(tensor::repacked_gguf_types(), ", "));
}

/// A file's place among the parts of its model.
struct Split {
  /// It counts from 0, but in a file's name from 1.
  std::int64_t number = 0, count = 1;

  /// A file that was merged from parts keeps these keys, with a count of 0.
  [[nodiscard]] static Split of(const InputFile& file, const GgufHeader& header) {
    const std::int64_t parts = header.integer(file, "split.count").value_or(1);
    if (parts <= 1) return {};
    const std::int64_t own = header.integer(file, "split.no").value_or(-1);
    if (own < 0 || own >= parts)
      refuse_file(file.path(), "split.count is {}, but it has no split.no below that.", parts);
    return {own, parts};
  }

  [[nodiscard]] std::string suffix() const { return formatted("-{:05}-of-{:05}.gguf", number + 1, count); }
  bool operator==(const Split&) const = default;
};

}  // namespace

namespace detail {

struct GgufContents {
  fs::path source;
  /// The tensors refer to them.
  std::list<InputFile> files;
  GgufHeader all;

  void open() {
    const InputFile& file = files.emplace_back(source);
    GgufHeader header = tensor::read_gguf_header(file);
    const Split split = Split::of(file, header);
    if (split.count == 1) {
      all = std::move(header);
      return;
    }
    const std::string name = source.string(), suffix = split.suffix();
    if (!name.ends_with(suffix))
      refuse_file(source, "is part {} of {}, so its name must end in \"{}\" for the others to be found.",
                  split.number + 1, split.count, suffix);
    files.clear();
    for (Split part = {0, split.count}; part.number < part.count; ++part.number)
      add_part(path_named(name.substr(0, name.size() - suffix.size()) + part.suffix()), part);
    const std::optional<std::int64_t> promised = all.integer(files.front(), "split.tensors.count");
    if (promised && promised != std::ssize(all.tensors))
      refuse_file(source, "its parts have {} tensors, but split.tensors.count is {}.", all.tensors.size(), *promised);
  }

  void add_part(const fs::path& path, const Split& expected) {
    const InputFile& file = files.emplace_back(path);
    GgufHeader header = tensor::read_gguf_header(file);
    if (const Split split = Split::of(file, header); split != expected)
      refuse_file(path, "says that it is part {} of {}, unlike its name.", split.number + 1, split.count);
    if (expected.number == 0) all.metadata = std::move(header.metadata);
    all.tensors.merge(header.tensors);
    if (!header.tensors.empty())
      refuse_file(path, "the tensor \"{}\" is in an earlier part too.", header.tensors.begin()->first);
  }

  [[nodiscard]] const GgufTensor& find(std::string_view operation, std::string_view name) const {
    const auto found = all.tensors.find(name);
    if (found == all.tensors.end())
      throw_usage("{}: `name` is \"{}\", but {} has no such tensor. names() lists its {}.", operation, name,
                  source.string(), all.tensors.size());
    return found->second;
  }

  [[nodiscard]] std::pair<const GgufTensor&, DType> find_plain(std::string_view operation,
                                                               std::string_view name) const {
    const GgufTensor& stored = find(operation, name);
    if (stored.type != nullptr && stored.type->dtype) return {stored, *stored.type->dtype};
    expect_block_format(stored, name);
    throw_usage("{}: the tensor \"{}\" is {}. Take it with quantized(), whose dequantize() gives an array.", operation,
                name, stored.info.type);
  }
};

}  // namespace detail

Gguf::Gguf(const fs::path& path) {
  const auto opened = std::make_shared<detail::GgufContents>();
  opened->source = path;
  opened->open();
  contents_ = opened;
}

const detail::GgufContents& Gguf::contents(std::string_view operation) const {
  if (!contents_) throw_usage("{}: the Gguf is empty. Construct it from a path.", operation);
  return *contents_;
}

std::vector<std::string> Gguf::names() const {
  std::vector<std::string> sorted;
  for (const auto& entry : contents("names").all.tensors) sorted.push_back(entry.first);
  return sorted;
}

const GgufMetadata& Gguf::metadata() const& { return contents("metadata").all.metadata; }
GgufMetadata Gguf::metadata() && { return contents("metadata").all.metadata; }

GgufTensorInfo Gguf::info(std::string_view name) const { return contents("info").find("info", name).info; }

Tensor Gguf::tensor(std::string_view name) const {
  const auto [stored, dtype] = contents("tensor").find_plain("tensor", name);
  return {dtype, stored.info.shape,
          stored.file->read(static_cast<std::uint64_t>(stored.offset), static_cast<std::uint64_t>(stored.bytes),
                            formatted("the tensor \"{}\"", name))};
}

Array Gguf::array(const Gpu& gpu, std::string_view name) const {
  const auto [stored, dtype] = contents("array").find_plain("array", name);
  tensor::expect_device("array", gpu);
  if (!gpu.supports(dtype))
    throw_usage("array: the tensor \"{}\" of {} is {}, which the {} device lacks. Cast what tensor() gives.", name,
                stored.file->path().string(), name_of(dtype), gpu.kind());
  return tensor::dense_array(gpu, gpu.upload_file(stored.file->descriptor(), stored.offset, stored.bytes), dtype,
                             stored.info.shape);
}

void Gguf::load_into(const Array& target, std::string_view name, List<std::int64_t> begin) const {
  const auto [stored, dtype] = contents("load_into").find_plain("load_into", name);
  tensor::StoredElements{stored.file, name, dtype, stored.info.shape, stored.offset}.load_into("load_into", target,
                                                                                               begin);
}

Quantized Gguf::quantized(const Gpu& gpu, std::string_view name) const {
  const GgufTensor& stored = contents("quantized").find("quantized", name);
  if (!stored.info.is_quantized)
    throw_usage("quantized: the tensor \"{}\" is {}, which is not quantized. Take it with array().", name,
                stored.info.type);
  expect_block_format(stored, name);
  tensor::expect_device("quantized", gpu);
  Shape rows = stored.info.shape;
  const std::int64_t columns = std::exchange(rows[rows.size() - 1], 1);
  if (columns > tensor::longest_quantized_row)
    refuse_file(stored.file->path(), "the tensor \"{}\" has rows of {}, but the most is 2^30.", name, columns);
  const Shape shape = rows.size() == 3 ? stored.info.shape : Shape{rows.elements(), columns};
  const std::string what = formatted("the tensor \"{}\"", name);
  return tensor::repack_gguf(gpu, *stored.type, shape, [&](std::int64_t at, std::int64_t bytes) {
    return stored.file->read(static_cast<std::uint64_t>(stored.offset + at), static_cast<std::uint64_t>(bytes), what);
  });
}

}  // namespace giz

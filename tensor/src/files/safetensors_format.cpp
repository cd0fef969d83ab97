// Reading and writing the headers of safetensors files.
#include "tensor/src/files/safetensors_format.hpp"

#include <algorithm>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/path_named.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/files/json_members.hpp"

namespace giz {
namespace {

using tensor::InputFile;
using tensor::Json;
using tensor::json_string;
using tensor::refuse_file;
using tensor::StoredTensor;

/// The format's own limit.
constexpr std::uint64_t longest_header = 100'000'000;
constexpr std::uint64_t length_bytes = 8;
constexpr std::string_view metadata_key = "__metadata__";

struct StoredType {
  std::string_view name;
  DType dtype;
};

/// In the order in which tensors are written: widest first, so that each is aligned.
constexpr StoredType stored_types[] = {{"U64", DType::u64},   {"I64", DType::i64},         {"F64", DType::f64},
                                       {"F32", DType::f32},   {"U32", DType::u32},         {"I32", DType::i32},
                                       {"BF16", DType::bf16}, {"F16", DType::f16},         {"U16", DType::u16},
                                       {"I16", DType::i16},   {"F8_E4M3", DType::f8_e4m3}, {"F8_E5M2", DType::f8_e5m2},
                                       {"I8", DType::i8},     {"U8", DType::u8},           {"BOOL", DType::boolean}};

/// The member `key`, if it is a list of whole numbers from 0 to 2^63 - 1.
std::optional<std::vector<std::int64_t>> counts_in(const Json& entry, const char* key) {
  const auto found = entry.find(key);
  if (found == entry.end() || !found->is_array()) return std::nullopt;
  std::vector<std::int64_t> counts;
  for (const Json& item : *found) {
    if (!item.is_number_unsigned() || item.get<std::uint64_t>() > INT64_MAX) return std::nullopt;
    counts.push_back(item.get<std::int64_t>());
  }
  return counts;
}

StoredTensor read_entry(const InputFile& file, std::int64_t data_at, const std::string& name, const Json& entry) {
  const auto refuse = [&](std::string_view problem) {
    refuse_file(file.path(), "the tensor \"{}\" {}.", name, problem);
  };
  const auto type = entry.find("dtype");
  const auto sizes = counts_in(entry, "shape"), range = counts_in(entry, "data_offsets");
  if (type == entry.end() || !type->is_string()) refuse("has no dtype");
  if (!sizes) refuse("has no shape of whole numbers that are not negative");
  if (!range || range->size() != 2 || range->front() > range->back())
    refuse("has no data_offsets of a start and an end");
  if (range->back() > file.size() - data_at)
    refuse(formatted("ends at byte {} of the data, which has only {}: the file is cut off", range->back(),
                     file.size() - data_at));

  StoredTensor stored;
  TensorInfo& info = stored.info;
  info = {.file = file.path(), .offset = data_at + range->front(), .bytes = range->back() - range->front()};
  const auto& type_name = type->get_ref<const std::string&>();
  const StoredType* known = std::ranges::find(stored_types, type_name, &StoredType::name);
  if (known == std::end(stored_types)) {
    stored.unreadable = formatted("has the dtype {}, for which there is no DType", type_name);
  } else if (sizes->size() > Shape::max_rank) {
    stored.unreadable = formatted("has {} axes, but the most is {}", sizes->size(), Shape::max_rank);
  } else {
    info.dtype = known->dtype;
    info.shape = *sizes;
    const std::optional<std::int64_t> needed = tensor::dense_bytes(info.dtype, info.shape);
    if (needed != info.bytes)
      refuse(formatted("is given {} bytes, but {} {} takes {}", info.bytes, name_of(info.dtype), info.shape.to_string(),
                       needed ? formatted("{}", *needed) : "more than any file has"));
  }
  return stored;
}

void expect_apart(const InputFile& file, const std::map<std::string, StoredTensor>& tensors) {
  using Entry = const std::pair<const std::string, StoredTensor>;
  std::vector<Entry*> by_place;
  for (Entry& entry : tensors)
    if (entry.second.info.bytes > 0) by_place.push_back(&entry);
  std::ranges::sort(by_place, {}, [](Entry* entry) { return entry->second.info.offset; });
  const auto clash = std::ranges::adjacent_find(by_place, [](Entry* before, Entry* after) {
    return before->second.info.offset + before->second.info.bytes > after->second.info.offset;
  });
  if (clash != by_place.end())
    refuse_file(file.path(), "the tensors \"{}\" and \"{}\" overlap.", clash[0]->first, clash[1]->first);
}

/// What the file is, when its first bytes are no header's length.
std::string_view guess_at(const InputFile& file) {
  const std::string start = file.read_text(0, length_bytes, "the length of its header");
  if (start == "version ") return "It looks like a Git LFS pointer: fetch the file with `git lfs pull`";
  if (start.starts_with("PK")) return "It looks like a zip archive, as PyTorch's own files are: convert it first";
  return "It is cut off, or is no safetensors file";
}

void read_metadata(const Json& entry, tensor::SafeTensorsHeader& header) {
  if (entry.is_null()) return;
  if (!entry.is_object()) {
    header.unreadable_metadata = formatted("its {} is no JSON object", metadata_key);
    return;
  }
  for (const auto& [key, value] : entry.get_ref<const Json::object_t&>()) {
    if (value.is_string())
      header.metadata[key] = value.get<std::string>();
    else
      header.unreadable_metadata = formatted("the value of \"{}\" in its {} is no string", key, metadata_key);
  }
}

std::string metadata_entry(const std::map<std::string, std::string>& metadata) {
  std::vector<std::string> pairs;
  pairs.reserve(metadata.size());
  for (const auto& [key, value] : metadata)
    pairs.push_back(formatted("{}:{}", json_string(key, "save_safetensors: the metadata's key"),
                              json_string(value, "save_safetensors: the metadata's value")));
  return formatted(R"("{}":{{{}}})", metadata_key, joined(pairs, ","));
}

}  // namespace

tensor::SafeTensorsHeader tensor::read_safetensors_header(const InputFile& file) {
  const std::uint64_t length = file.read_number(0, length_bytes, "the length of its header");
  if (length > static_cast<std::uint64_t>(file.size()) - length_bytes)
    refuse_file(file.path(), "has {} bytes and claims a header of {}. {}.", file.size(), length, guess_at(file));
  if (length > longest_header)
    refuse_file(file.path(), "claims a header of {} bytes, but the most is {}.", length, longest_header);

  const auto data_at = static_cast<std::int64_t>(length_bytes + length);
  SafeTensorsHeader header;
  parse_members(file.path(), file.read_text(length_bytes, length, "its header"),
                [&](const std::string& name, const Json& entry) {
                  if (name == metadata_key) return read_metadata(entry, header);
                  if (!header.tensors.emplace(name, read_entry(file, data_at, name, entry)).second)
                    refuse_file(file.path(), "the tensor \"{}\" is listed twice.", name);
                });
  expect_apart(file, header.tensors);
  return header;
}

std::map<std::string, std::filesystem::path> tensor::read_safetensors_index(const InputFile& file) {
  const auto size = static_cast<std::uint64_t>(file.size());
  if (size > longest_header)
    refuse_file(file.path(), "has {} bytes, but the most for an index of shards is {}.", size, longest_header);
  std::optional<std::map<std::string, std::filesystem::path>> shards;
  parse_members(file.path(), file.read_text(0, size, "the index"), [&](const std::string& member, const Json& map) {
    if (member != "weight_map" || !map.is_object()) return;
    shards.emplace();
    for (const auto& [name, shard] : map.get_ref<const Json::object_t&>()) {
      // A downloaded index must not reach other files of the user's. Past a link, the system's ".." is another folder.
      const std::string given = shard.is_string() ? shard.get<std::string>() : "";
      const std::filesystem::path path = path_named(given).lexically_normal();
      const bool is_cut_short = given.find('\0') != std::string::npos;  // As the system reads it.
      if (path.empty() || is_cut_short || path.has_root_path() || *path.begin() == "..")
        refuse_file(file.path(), "the shard of the tensor \"{}\" is no file in the index's folder.", name);
      shards->emplace(name, file.path().parent_path() / path);
    }
  });
  if (!shards) refuse_file(file.path(), "is no index of shards: it has no weight_map.");
  return *std::move(shards);
}

void save_safetensors(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata) {
  if (tensors.contains(std::string(metadata_key)))
    throw_usage("save_safetensors: the format reserves the name {}. Choose another.", metadata_key);
  for (const auto& [name, tensor] : tensors)
    if (!tensor.has_value())
      throw_usage("save_safetensors: \"{}\" is an empty Tensor: it was never set, or was moved from.", name);

  std::vector<std::string_view> pieces(2);  // The first two will be the header's length and the header.
  std::vector<std::string> entries;
  if (!metadata.empty()) entries.push_back(metadata_entry(metadata));
  std::size_t at = 0;
  for (const StoredType& type : stored_types) {
    for (const auto& [name, tensor] : tensors) {
      if (tensor.dtype() != type.dtype) continue;
      const std::size_t bytes = pieces.emplace_back(tensor::as_text(tensor.bytes())).size();
      entries.push_back(formatted(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                  json_string(name, "save_safetensors: the name"), type.name,
                                  joined(tensor.shape(), ","), at, at + bytes));
      at += bytes;
    }
  }
  std::string header = formatted("{{{}}}", joined(entries, ","));
  header.resize(round_up(header.size(), length_bytes), ' ');
  const std::uint64_t length = header.size();
  if (length > longest_header)
    throw_usage(
        "save_safetensors: the names and metadata take {} bytes, but the format allows {}. Write several files.",
        length, longest_header);
  pieces[0] = tensor::object_bytes(length);
  pieces[1] = header;
  core::save_file(file, pieces);
}

}  // namespace giz

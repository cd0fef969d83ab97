#include "tensor/src/files/model_folder.hpp"

#include <algorithm>
#include <charconv>

#include "codegen/src/support/path_named.hpp"
#include "core/src/system/paths.hpp"
#include "tensor/src/files/file.hpp"

namespace giz::tensor {
namespace {

namespace fs = std::filesystem;

/// Such as model-00001-of-00002.safetensors.
struct ShardName {
  std::string_view before, after;
  std::size_t digits = 0;
  std::uint64_t number = 0, count = 0;

  [[nodiscard]] std::string sibling(std::uint64_t other) const {
    return formatted("{}{:0{}}{}", before, other, digits, after);
  }
};

std::optional<ShardName> as_shard(std::string_view name) {
  constexpr std::string_view separator = "-of-";
  const std::size_t middle = name.rfind(separator);
  if (middle == name.npos) return std::nullopt;
  const std::size_t start = name.substr(0, middle).find_last_not_of("0123456789") + 1;
  ShardName shard = {.before = name.substr(0, start), .after = name.substr(middle), .digits = middle - start};
  const auto read = [&](std::size_t at, std::uint64_t& number) {
    return std::from_chars(&name[at], name.data() + name.size(), number).ec == std::errc();
  };
  if (!read(start, shard.number) || !read(middle + separator.size(), shard.count)) return std::nullopt;
  const bool is_whole_model = shard.number == 1 && shard.count == 1;
  return is_whole_model || shard.number > shard.count ? std::nullopt : std::optional(shard);
}

/// `files` is sorted.
void expect_no_shards(const fs::path& folder, const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    const std::optional<ShardName> shard = as_shard(file);
    if (!shard) continue;
    for (std::uint64_t number = 1; number <= shard->count; ++number)
      if (const std::string sibling = shard->sibling(number); !std::ranges::binary_search(files, sibling))
        refuse_file(folder, "holds {}, but the shard {} and the index of shards are missing. Fetch the whole model.",
                    file, sibling);
    refuse_file(folder, "holds shards such as {}, but their index is missing. Fetch model.safetensors.index.json.",
                file);
  }
}

}  // namespace

fs::path model_in(const fs::path& folder) {
  // A link that leads nowhere counts, or other weights would run in place of the missing ones.
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"})
    if (core::is_name_taken(folder / usual)) return folder / usual;

  std::vector<std::string> indexes, files;
  std::error_code error;
  for (const fs::path& entry : core::list_folder(folder, error)) {
    const std::string name = entry.filename().string();
    if (name.starts_with("._")) continue;  // What macOS leaves beside each file on a foreign disk or in an archive.
    if (name.ends_with(".safetensors.index.json")) indexes.push_back(name);
    if (name.ends_with(".safetensors")) files.push_back(name);
  }
  if (error) refuse_file(folder, "cannot list it: {}.", error.message());
  if (indexes.empty()) expect_no_shards(folder, files);
  const std::vector<std::string>& found = indexes.empty() ? files : indexes;
  if (found.empty())
    refuse_file(folder,
                "holds no .safetensors file and no index of shards. PyTorch's .bin files must be converted first.");
  if (found.size() > 1) refuse_file(folder, "holds {}, and no one index of them. Name the one to open.", joined(found));
  return folder / path_named(found.front());
}

}  // namespace giz::tensor

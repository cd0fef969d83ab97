#include "tensor/src/gguf/header.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/shapes.hpp"

namespace giz::tensor {
namespace {

// These bound the time and the memory that a damaged count can take.
constexpr std::uint64_t longest_header = 100'000'000, longest_name = 65535;
constexpr std::uint64_t most_entries = 1 << 16, most_items = 1 << 22;
constexpr int deepest_array = 16;

/// Of the metadata's values, by their numbers. Strings and arrays have none.
constexpr std::optional<DType> value_dtypes[] = {DType::u8,  DType::i8,  DType::u16,     DType::i16, DType::u32,
                                                 DType::i32, DType::f32, DType::boolean, {},         {},
                                                 DType::u64, DType::i64, DType::f64};
constexpr std::uint32_t string_type = 8;

/// Goes through a header from its start, reading ahead.
class HeaderReader {
 public:
  explicit HeaderReader(const InputFile& file) : file_(file) {}

  [[nodiscard]] std::uint64_t position() const { return position_; }
  /// Says in errors what is being read.
  void enter(std::string part) { part_ = std::move(part); }
  [[noreturn]] void refuse(std::string_view problem) const { refuse_file(file_.path(), "{} {}.", part_, problem); }

  /// They last until the next call.
  [[nodiscard]] std::span<const std::byte> bytes(std::uint64_t count, std::uint64_t each = 1) {
    constexpr std::uint64_t read_ahead = 1 << 16;
    expect_room(count, each);
    const std::uint64_t wanted = count * each;
    if (position_ + wanted > window_start_ + window_.size()) {
      window_start_ = position_;
      window_ = file_.read(position_, std::min(std::max(wanted, read_ahead), left()), part_);
    }
    position_ += wanted;
    return std::span(window_).subspan(position_ - wanted - window_start_, wanted);
  }

  template <class T>
  [[nodiscard]] T number() {
    T read = {};
    std::memcpy(&read, bytes(sizeof read).data(), sizeof read);
    return read;
  }

  [[nodiscard]] std::string text() { return std::string(as_text(bytes(number<std::uint64_t>()))); }

  [[nodiscard]] std::string name() {
    const auto length = number<std::uint64_t>();
    if (length > longest_name) refuse(formatted("has a name of {} bytes, but the most is {}", length, longest_name));
    return std::string(as_text(bytes(length)));
  }

  [[nodiscard]] GgufValue value() {
    const std::uint32_t type = value_type();
    const std::optional<DType> dtype = value_dtypes[type];
    if (!dtype) return type == string_type ? GgufValue(text()) : array(1);
    if (dtype == DType::boolean) return number<std::uint8_t>() != 0;
    if (dtype == DType::f32) return static_cast<double>(number<float>());
    if (dtype == DType::f64) return number<double>();
    if (dtype != DType::u64) return numbers(*dtype, 1).ints().front();
    const auto wide = number<std::uint64_t>();
    return wide > INT64_MAX ? GgufValue(wide) : GgufValue(static_cast<std::int64_t>(wide));
  }

 private:
  [[nodiscard]] std::uint64_t left() const { return static_cast<std::uint64_t>(file_.size()) - position_; }

  void expect_room(std::uint64_t count, std::uint64_t each) const {
    if (count > left() / each)
      refuse(formatted("goes on past the {} bytes of the file, which is cut off or damaged", file_.size()));
    if (position_ + count * each > longest_header)
      refuse(formatted("goes on past byte {}, which is the most for a header", longest_header));
  }

  [[nodiscard]] std::uint32_t value_type() {
    const auto type = number<std::uint32_t>();
    if (type >= std::size(value_dtypes)) refuse(formatted("has a value of type {}, which GGUF does not have", type));
    return type;
  }

  [[nodiscard]] Tensor numbers(DType dtype, std::uint64_t count) {
    const std::span<const std::byte> read = bytes(count, static_cast<std::uint64_t>(size_of(dtype)));
    return {dtype, {static_cast<std::int64_t>(count)}, {read.begin(), read.end()}};
  }

  [[nodiscard]] GgufValue array(int depth) {
    if (depth > deepest_array) refuse(formatted("has arrays nested more than {} deep", deepest_array));
    const std::uint32_t type = value_type();
    const auto count = number<std::uint64_t>();
    if (const std::optional<DType> dtype = value_dtypes[type]) return numbers(*dtype, count);
    if (type == string_type) return items<std::string>(count, strings_left_, [&] { return text(); });
    return items<GgufValue>(count, arrays_left_, [&] { return array(depth + 1); });
  }

  /// Each takes several times its bytes in the file, so they have an `allowance` of their own.
  template <class T, class F>
  [[nodiscard]] std::vector<T> items(std::uint64_t count, std::uint64_t& allowance, F read) {
    expect_room(count, sizeof count);
    if (count > allowance)
      refuse(formatted("takes the items of arrays past the most: {} strings, and {} arrays", most_items, most_entries));
    allowance -= count;
    std::vector<T> all;
    while (all.size() < count) all.push_back(read());
    return all;
  }

  const InputFile& file_;
  std::string part_ = "its header";
  std::vector<std::byte> window_;
  std::uint64_t window_start_ = 0, position_ = 0, strings_left_ = most_items, arrays_left_ = most_entries;
};

void read_signature(const InputFile& file, HeaderReader& reader) {
  const std::string magic(as_text(reader.bytes(4)));
  if (magic == "vers") refuse_file(file.path(), "looks like a Git LFS pointer: fetch the file with `git lfs pull`.");
  if (magic != "GGUF") refuse_file(file.path(), "is no GGUF file: it does not start with those letters.");
  const auto version = reader.number<std::uint32_t>();
  if (version == 2U << 24 || version == 3U << 24)
    refuse_file(file.path(), "is big-endian. Convert it to little-endian with the gguf package.");
  if (version != 2 && version != 3)
    refuse_file(file.path(), "has version {} of GGUF, but only 2 and 3 can be read.", version);
}

/// Its offset counts from the start of the data.
GgufTensor read_record(const InputFile& file, HeaderReader& reader, std::int64_t alignment) {
  const auto rank = reader.number<std::uint32_t>();
  if (rank > Shape::max_rank) reader.refuse(formatted("has {} axes, but the most is {}", rank, Shape::max_rank));
  std::vector<std::int64_t> sizes(rank);
  std::generate(sizes.rbegin(), sizes.rend(), [&] { return reader.number<std::int64_t>(); });
  const auto number = reader.number<std::uint32_t>();
  GgufTensor stored = {.info = {.type = formatted("number {}", number), .shape = sizes, .is_quantized = true},
                       .file = &file,
                       .offset = reader.number<std::int64_t>()};
  // No type is wider, so the bytes cannot overflow either.
  if (!dense_bytes(DType::f64, sizes))
    reader.refuse(formatted("has the shape {}, which no file can hold", stored.info.shape.to_string()));
  if (stored.offset < 0 || stored.offset % alignment != 0)
    reader.refuse(formatted("starts at byte {} of the data, but the alignment is {}", stored.offset, alignment));

  const GgufType* type = std::ranges::find(gguf_types, number, &GgufType::number);
  if (type == std::end(gguf_types)) return stored;
  if (const std::int64_t row = rank == 0 ? 1 : sizes.back(); row % type->elements != 0)
    reader.refuse(formatted("has rows of {}, but a block of {} has {} elements", row, type->name, type->elements));
  stored.type = type;
  stored.info.type = type->name;
  stored.info.is_quantized = !type->dtype;
  stored.bytes = stored.info.shape.elements() / type->elements * type->bytes;
  return stored;
}

void place_tensors(const InputFile& file, GgufHeader& header, std::int64_t data_at) {
  // A file with no data need not have the padding before it.
  const std::int64_t data_bytes = std::max<std::int64_t>(file.size() - data_at, 0);
  std::vector<std::tuple<std::int64_t, std::int64_t, std::string_view>> ranges;
  for (auto& [name, stored] : header.tensors) {
    if (stored.bytes > data_bytes - stored.offset)
      refuse_file(file.path(), "is cut off: it has {} bytes of data, but the tensor \"{}\" takes {} from byte {}.",
                  data_bytes, name, stored.bytes, stored.offset);
    stored.offset = std::min(data_at + stored.offset, file.size());
    if (stored.bytes > 0) ranges.emplace_back(stored.offset, stored.offset + stored.bytes, name);
  }
  std::ranges::sort(ranges);
  const auto clash = std::ranges::adjacent_find(
      ranges, [](const auto& before, const auto& after) { return std::get<1>(before) > std::get<0>(after); });
  if (clash != ranges.end())
    refuse_file(file.path(), "the tensors \"{}\" and \"{}\" overlap.", std::get<2>(clash[0]), std::get<2>(clash[1]));
}

}  // namespace

std::optional<std::int64_t> GgufHeader::integer(const InputFile& file, const std::string& key) const {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  const auto* const number = std::get_if<std::int64_t>(&found->second);
  if (number == nullptr) refuse_file(file.path(), "the key \"{}\" holds no integer below 2^63.", key);
  return *number;
}

GgufHeader read_gguf_header(const InputFile& file) {
  HeaderReader reader(file);
  read_signature(file, reader);
  const auto tensors = reader.number<std::uint64_t>(), keys = reader.number<std::uint64_t>();
  if (std::max(tensors, keys) > most_entries)
    reader.refuse(formatted("claims {} tensors and {} keys, but the most of each is {}", tensors, keys, most_entries));

  GgufHeader header;
  while (header.metadata.size() < keys) {
    reader.enter(formatted("key {} of {}", header.metadata.size() + 1, keys));
    std::string key = reader.name();
    reader.enter(formatted("the key \"{}\"", key));
    if (!header.metadata.emplace(std::move(key), reader.value()).second) reader.refuse("is listed twice");
  }

  constexpr std::int64_t usual_alignment = 32;
  const std::int64_t alignment = header.integer(file, "general.alignment").value_or(usual_alignment);
  if (alignment < 1 || !std::has_single_bit(static_cast<std::uint64_t>(alignment)))
    refuse_file(file.path(), "general.alignment is {}, but must be a power of two.", alignment);
  while (header.tensors.size() < tensors) {
    reader.enter(formatted("tensor {} of {}", header.tensors.size() + 1, tensors));
    std::string name = reader.name();
    reader.enter(formatted("the tensor \"{}\"", name));
    if (!header.tensors.emplace(std::move(name), read_record(file, reader, alignment)).second)
      reader.refuse("is listed twice");
  }
  place_tensors(file, header, round_up(static_cast<std::int64_t>(reader.position()), alignment));
  return header;
}

}  // namespace giz::tensor

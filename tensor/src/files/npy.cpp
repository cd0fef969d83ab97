// NumPy's file format: a magic string, a version, a Python dictionary, and the elements.
#include "tensor/src/files/npy.hpp"

#include <giz/array/files.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/files/file.hpp"

namespace giz {
namespace {

using tensor::refuse_file;

/// Far beyond any header of 8 axes.
constexpr std::uint64_t longest_npy_header = 1 << 20;

/// NumPy's code for each DType, in its order. It is empty where NumPy has none.
constexpr std::string_view type_codes[std::size(dtype_table)] = {"b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8",
                                                                 "u8", "f2", "",   "f4", "f8", "",   ""};

struct Header {
  DType dtype;
  bool big_endian, column_major;
  Shape shape;
};

/// Reads the one kind of Python literal that a header is: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  HeaderParser(const std::filesystem::path& path, std::string_view text) : path_(path), text_(text), rest_(text) {}

  Header parse() {
    std::optional<std::string_view> type;
    std::optional<bool> column_major;
    std::optional<Shape> shape;
    items("{", "}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr" && accept("["))
        refuse_file(path_, "holds records with named fields. Save each field as an array of its own.");
      else if (key == "descr")
        type = quoted();
      else if (key == "fortran_order")
        column_major = truth();
      else if (key == "shape")
        shape = sizes();
      else
        refuse("descr, fortran_order or shape");
    });
    if (!type || !column_major || !shape) refuse("descr, fortran_order and shape");
    return {dtype_of(*type), type->starts_with('>'), *column_major, *shape};
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    refuse_file(path_, "its header is damaged: {} should stand at or before character {}.", expected,
                text_.size() - rest_.size());
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(formatted("'{}'", token));
  }

  template <class F>
  void items(std::string_view open, std::string_view close, F item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view quoted() {
    const std::size_t end = accept("'") ? rest_.find('\'') : accept("\"") ? rest_.find('"') : rest_.npos;
    if (end == rest_.npos) refuse("a string");
    const std::string_view inside = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return inside;
  }

  bool truth() {
    if (accept("True")) return true;
    if (!accept("False")) refuse("True or False");
    return false;
  }

  Shape sizes() {
    Shape shape;
    items("(", ")", [&] {
      std::int64_t size = -1;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) refuse("a size");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2 wrote its long integers so.
      if (shape.size() == Shape::max_rank) refuse_file(path_, "has more than {} axes.", Shape::max_rank);
      shape.push_back(size);
    });
    return shape;
  }

  [[nodiscard]] DType dtype_of(std::string_view type) const {
    const std::string_view code = type.substr(type.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* const found = std::ranges::find(type_codes, code);
    if (code.empty() || found == std::end(type_codes))
      refuse_file(path_, "holds '{}', which is not a boolean, an integer or a float of up to 64 bits.",
                  type.substr(0, 32));
    return static_cast<DType>(found - type_codes);
  }

  const std::filesystem::path& path_;
  std::string_view text_, rest_;
};

std::vector<std::byte> to_row_major(const std::vector<std::byte>& stored, const Header& header) {
  const auto element = static_cast<std::size_t>(size_of(header.dtype));
  const tensor::Strides strides = tensor::dense_strides(header.shape);
  std::vector<std::byte> ordered(stored.size());
  tensor::Strides at = {};
  std::int64_t place = 0;
  for (std::size_t from = 0; from < stored.size(); from += element) {
    std::memcpy(&ordered[static_cast<std::size_t>(place) * element], &stored[from], element);
    // In the file the first axis counts fastest.
    for (std::size_t axis = 0; axis < header.shape.size(); ++axis) {
      place += strides[axis];
      if (++at[axis] < header.shape[axis]) break;
      place -= std::exchange(at[axis], 0) * strides[axis];
    }
  }
  return ordered;
}

}  // namespace

Tensor tensor::read_npy(const std::filesystem::path& source, const ReadNext& read_next) {
  const std::string start(as_text(read_next(npy_magic.size() + 2, "the start of an npy file")));
  if (start.starts_with("PK")) refuse_file(source, "is a zip archive, as an npz file is. Read it with load_npz.");
  if (!start.starts_with(npy_magic)) refuse_file(source, "is no npy file: it does not start with \\x93NUMPY.");
  const int version = static_cast<unsigned char>(start[npy_magic.size()]);
  if (version < 1 || version > 3)
    refuse_file(source, "has version {} of the npy format, but 1 to 3 are read.", version);

  const std::uint64_t length_bytes = version == 1 ? 2 : 4;
  std::uint64_t length = 0;
  std::memcpy(&length, read_next(length_bytes, "the length of its header").data(), length_bytes);
  if (length > longest_npy_header)
    refuse_file(source, "its header is damaged: it claims {} bytes, but the most is {}.", length, longest_npy_header);
  const Header header = HeaderParser(source, as_text(read_next(length, "its header"))).parse();

  const std::string what = formatted("{} {}", name_of(header.dtype), header.shape.to_string());
  const std::optional<std::int64_t> bytes = dense_bytes(header.dtype, header.shape);
  if (!bytes) refuse_file(source, "its header is damaged: {} is larger than any file.", what);
  std::vector<std::byte> data = read_next(static_cast<std::uint64_t>(*bytes), what);
  if (header.big_endian)
    for (auto element = data.begin(); element != data.end(); element += size_of(header.dtype))
      std::reverse(element, element + size_of(header.dtype));
  return {header.dtype, header.shape, header.column_major ? to_row_major(data, header) : std::move(data)};
}

std::string tensor::npy_header(const Tensor& tensor, std::string_view subject) {
  if (!tensor.has_value()) throw_usage("{} is an empty Tensor: it was never set, or was moved from.", subject);
  const std::string_view code = type_codes[static_cast<std::size_t>(tensor.dtype())];
  if (code.empty())
    throw_usage("{} is {}, which the format lacks. Use cast(DType::f32) first, or save_safetensors.", subject,
                name_of(tensor.dtype()));

  const Shape shape = tensor.shape();
  const std::string dictionary =
      formatted("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                size_of(tensor.dtype()) == 1 ? '|' : '<', code, joined(shape), shape.size() == 1 ? "," : "");
  // The version and the length take 4 bytes. The header ends with a line break, at a multiple of 64.
  const std::size_t preamble = npy_magic.size() + 4, length = round_up(preamble + dictionary.size() + 1, 64) - preamble;
  std::string head(npy_magic);
  head += {1, 0, static_cast<char>(length & 0xFF), static_cast<char>(length >> 8)};
  append_formatted(head, "{:<{}}\n", dictionary, length - 1);
  return head;
}

Tensor load_npy(const std::filesystem::path& file) {
  const tensor::InputFile input(file);
  std::uint64_t next = 0;
  return tensor::read_npy(file, [&](std::uint64_t bytes, std::string_view what) {
    return input.read(std::exchange(next, next + bytes), bytes, what);
  });
}

void save_npy(const std::filesystem::path& file, const Tensor& tensor) {
  const std::string head = tensor::npy_header(tensor, "save_npy: `tensor`");
  core::save_file(file, std::array<std::string_view, 2>{head, tensor::as_text(tensor.bytes())});
}

}  // namespace giz

#include "tensor/src/files/stored_elements.hpp"

#include <algorithm>

#include "tensor/src/array/argument.hpp"

namespace giz::tensor {
namespace {

/// It bounds the memory that is held beside the target.
constexpr std::int64_t elements_in_piece = 2 << 20;

std::vector<std::byte> read_elements(const StoredElements& stored, std::int64_t first, std::int64_t count) {
  const std::int64_t size = size_of(stored.dtype);
  return stored.file->read(static_cast<std::uint64_t>(stored.offset + first * size),
                           static_cast<std::uint64_t>(count * size), formatted("the tensor \"{}\"", stored.name));
}

void assign_from_host(const Array& flat, DType stored, std::vector<std::byte> bytes) {
  const Tensor piece(stored, flat.shape(), std::move(bytes));
  const Gpu gpu = flat.gpu();
  flat.assign(gpu.supports(stored) ? piece.on(gpu).cast(flat.dtype()) : piece.cast(flat.dtype()).on(gpu));
}

/// Elements that follow each other in the file.
void load_run(const StoredElements& stored, std::int64_t first, const Array& flat) {
  const Gpu gpu = flat.gpu();
  const std::int64_t elements = flat.shape()[0], size = size_of(stored.dtype), offset = stored.offset + first * size;
  const NativeFile descriptor = stored.file->descriptor();
  if (stored.dtype == flat.dtype())
    return gpu.read_files(descriptor, {{.buffer = flat.buffer(), .offset = offset, .size = elements * size}});
  for (std::int64_t done = 0; done < elements; done += elements_in_piece) {
    const std::int64_t count = std::min(elements_in_piece, elements - done);
    const Array part = flat.slice({done}, {done + count});
    if (gpu.supports(stored.dtype)) {
      const Buffer piece = gpu.upload_file(descriptor, offset + done * size, count * size);
      part.assign(Array::wrap(gpu, piece, stored.dtype, {count}).cast(flat.dtype()));
    } else {
      assign_from_host(part, stored.dtype, read_elements(stored, first + done, count));
    }
  }
}

/// The number in the whole of an element of the part that starts at `begin`.
std::int64_t number_in_whole(std::int64_t element, const Shape& part, List<std::int64_t> begin, const Shape& whole) {
  std::int64_t number = 0, stride = 1;
  for (std::size_t axis = part.size(); axis-- > 0; element /= part[axis], stride *= whole[axis])
    number += (begin[axis] + element % part[axis]) * stride;
  return number;
}

}  // namespace

void StoredElements::load_into(std::string_view operation, const Array& target, List<std::int64_t> begin) const {
  const Argument into(operation, "target", target);
  const Shape& part = into->shape;
  bool is_inside = part.size() == shape.size() && begin.size() == shape.size();
  for (std::size_t axis = 0; is_inside && axis < shape.size(); ++axis)
    is_inside = begin[axis] >= 0 && begin[axis] <= shape[axis] - part[axis];
  if (!is_inside)
    into.refuse("has the shape {}, and so from `begin` on does not lie within \"{}\", which is {}.", part.to_string(),
                name, shape.to_string());
  into.expect_writable();
  if (!into->dense()) into.refuse("is a view whose elements do not follow each other. Load it whole, and assign it.");

  const std::int64_t elements = part.elements();
  if (elements == 0) return;
  std::int64_t run = 1;
  for (std::size_t axis = part.size(); axis-- > 0;) {
    run *= part[axis];
    if (part[axis] != shape[axis]) break;
  }
  // Short runs are gathered on the host, since each copy to a device has a cost of its own.
  const Array flat = target.reshape({elements});
  const std::int64_t step = std::max<std::int64_t>(elements_in_piece / run, 1) * run;
  for (std::int64_t first = 0; first < elements; first += step) {
    const std::int64_t end = std::min(first + step, elements);
    if (end - first == run) {
      load_run(*this, number_in_whole(first, part, begin, shape), flat.slice({first}, {end}));
      continue;
    }
    std::vector<std::byte> gathered;
    for (std::int64_t at = first; at < end; at += run) {
      const std::vector<std::byte> bytes = read_elements(*this, number_in_whole(at, part, begin, shape), run);
      gathered.insert(gathered.end(), bytes.begin(), bytes.end());
    }
    assign_from_host(flat.slice({first}, {end}), dtype, std::move(gathered));
  }
}

}  // namespace giz::tensor

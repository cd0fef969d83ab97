#include <giz/tile/im2col.hpp>
#include <span>

#include "codegen/src/support/fail.hpp"
#include "tile/src/support/coordinates.hpp"

namespace giz::tiles {
namespace {

/// Of a place in a grid with those sizes, after a first axis that has no end.
std::vector<Value> split_place(Value place, std::span<const WindowAxis> axes, Value WindowAxis::* size) {
  std::vector<Value> coordinates(axes.size() + 1);
  for (std::size_t axis = axes.size(); axis > 0; --axis) {
    const Value& length = axes[axis - 1].*size;
    const Value outer = quotient(place, length);
    coordinates[axis] = place - outer * length;
    place = outer;
  }
  coordinates.front() = place;
  return coordinates;
}

}  // namespace

Im2colSource::Im2colSource(Images images)
    : AddressedSource(images.memory, Major::k, images.alignment), images_(std::move(images)) {
  if (images_.axes.empty() || images_.alignment < 2 * size_of(dtype()))
    throw_usage("Im2colSource: the images need a spatial axis, and groups that are aligned to two elements or more");
}

Row Im2colSource::locate(const Value& batch, const Value& row) const {
  // No tap brings a row that is past the last into the image.
  constexpr int nowhere = INT32_MIN;
  const std::vector<Value> place = split_place(row, images_.axes, &WindowAxis::outputs);
  Row located = {row, widened(place.front())};
  for (auto output = place.begin() + 1; const WindowAxis& axis : images_.axes) {
    located.more.push_back(axis.origin + *output++ * axis.stride);
    located.start = located.start * widened(axis.inputs) + widened(located.more.back());
  }
  located.more.front() = select(row < images_.rows, located.more.front(), nowhere);
  located.start = located.start * widened(images_.pitch) + widened(batch * images_.channels);
  return located;
}

AddressedSource::Address Im2colSource::address(const Row& row, const Value& k_index, int /*count*/) const {
  const Value tap = quotient(k_index, images_.channels), channel = k_index - tap * images_.channels;
  const std::vector<Value> taps = split_place(tap, std::span(images_.axes).subspan(1), &WindowAxis::taps);
  Value exists = taps.front() < images_.axes.front().taps, pixels = widened(tap & 0);
  for (std::size_t at = 0; const WindowAxis& axis : images_.axes) {
    const Value distance = taps[at] * axis.step, place = row.more[at++] + distance;
    exists = exists & (cast(place, DType::u32) < cast(axis.inputs, DType::u32));
    pixels = pixels * widened(axis.inputs) + widened(distance);
  }
  return {row.start + (pixels * widened(images_.pitch) + widened(channel)), exists};
}

Im2colSource::Stretch Im2colSource::stretch(const Row& row, const Value& k_index) const {
  const WindowAxis& last = images_.axes.back();
  const Value taps = select((last.step == 1) & (images_.pitch == images_.channels), last.taps, 1);
  const Value length = taps * images_.channels, line = quotient(k_index, length), passed = k_index - line * length;
  const std::vector<Value> first_tap = split_place(line * taps, std::span(images_.axes).subspan(1), &WindowAxis::taps);
  Value exists = row.number < images_.rows, pixels = widened(line & 0), place;
  for (std::size_t at = 0; const WindowAxis& axis : images_.axes) {
    const Value distance = first_tap[at] * axis.step;
    place = row.more[at++] + distance;
    if (&axis != &last) exists = exists & (cast(place, DType::u32) < cast(axis.inputs, DType::u32));
    pixels = pixels * widened(axis.inputs) + widened(distance);
  }
  const auto elements_before = [&](const Value& pixel) {
    return cast(min(max(widened(pixel) - widened(place), 0), widened(taps)), DType::i32) * images_.channels - passed;
  };
  return {row.start + (pixels * widened(images_.pitch) + widened(passed)), elements_before(line & 0),
          select(exists, elements_before(last.inputs), 0), length - passed};
}

}  // namespace giz::tiles

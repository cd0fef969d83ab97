// Arrays in every layout: each schedule of the elementwise kernels, reading and writing views, and their speed.
#include <algorithm>
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/activations.hpp"
#include "conformance/src/reference/elementwise.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

struct Layout {
  std::string_view name;
  Shape whole;
  TrackedView (*view)(const TrackedView&);
  bool writable = true;
};

// clang-format off
#define GIZ_VIEW(steps) [](const TrackedView& x) { return x steps; }
std::vector<Layout> layouts() {
  return {
      {"no axes", {}, GIZ_VIEW()},
      {"no elements", {3, 0, 2}, GIZ_VIEW(.transpose({2, 1, 0}))},
      {"less than a vector", {3}, GIZ_VIEW()},
      {"one past a tile", {16385}, GIZ_VIEW()},
      {"a start off the alignment", {1025}, GIZ_VIEW(.slice({1}, {1025}))},
      {"a column", {301, 3}, GIZ_VIEW(.slice({0, 1}, {301, 2}))},
      {"aligned rows", {37, 80}, GIZ_VIEW(.slice({1, 16}, {36, 64}))},
      {"aligned rows that end inside a vector", {37, 80}, GIZ_VIEW(.slice({0, 0}, {37, 67}))},
      {"rows at an odd stride", {37, 65}, GIZ_VIEW(.slice({0, 0}, {37, 64}))},
      {"more rows than a tile", {4099, 6}, GIZ_VIEW(.slice({0, 1}, {4099, 6}))},
      {"a transpose of vectors", {72, 136}, GIZ_VIEW(.transpose({1, 0}))},
      {"a ragged transpose", {67, 131}, GIZ_VIEW(.transpose({1, 0}))},
      {"a transpose off the alignment", {16, 24}, GIZ_VIEW(.slice({0, 1}, {16, 17}).transpose({1, 0}))},
      {"a transpose around an axis", {16, 3, 24}, GIZ_VIEW(.transpose({2, 1, 0}))},
      {"heads and positions swapped", {5, 3, 32}, GIZ_VIEW(.transpose({1, 0, 2}))},
      {"a reshaped transpose", {12, 10}, GIZ_VIEW(.transpose({1, 0}).reshape({2, 5, 1, 3, 4}))},
      {"eight axes", {2, 3, 2, 2, 3, 2, 2, 3}, GIZ_VIEW(.transpose({7, 6, 5, 4, 3, 2, 1, 0}))},
      {"a reshape that copies", {12, 10}, GIZ_VIEW(.transpose({1, 0}).reshape({8, 15})), false},
      {"a broadcast row", {48}, GIZ_VIEW(.broadcast_to({35, 48})), false},
      {"a broadcast column", {35, 1}, GIZ_VIEW(.broadcast_to({35, 48})), false},
      {"a broadcast element", {}, GIZ_VIEW(.broadcast_to({1031})), false},
  };
}
// clang-format on

const ReferenceOperation& subtraction() {
  return *std::ranges::find(reference_arithmetic(), "sub", &ReferenceOperation::name);
}

/// Copies keep every bit, those of a NaN too.
void expect_bytes(Trial& trial, std::string_view what, const Array& got, const Data& want) {
  trial.expect_bits(what, Data(u8, got.to_tensor().bytes()), Data(u8, want.bytes()));
}

void reading(Trial& trial, DType dtype) {
  for (const Layout& layout : layouts()) {
    const TrackedView view = layout.view(tracked_bits(trial, dtype, layout.whole));
    trial.expect(view.array().shape() == view.shape(), formatted("the shape of {}", layout.name));
    expect_bytes(trial, layout.name, view.array(), view.elements());
  }
}

void computing(Trial& trial, DType dtype) {
  const auto whole_numbers = [&](const Shape& shape) { return tracked_integers(trial, dtype, shape, 0, 100); };
  for (const Layout& layout : layouts()) {
    const TrackedView view = layout.view(whole_numbers(layout.whole)), dense = whole_numbers(view.shape());
    trial.expect_bits(layout.name, (dense.array() - view.array()).to_tensor(),
                      reference_result(subtraction(), dense.elements(), view.elements()));
  }
}

void writing(Trial& trial, DType dtype) {
  for (const Layout& layout : layouts()) {
    if (!layout.writable) continue;
    const TrackedView view = layout.view(tracked_bits(trial, dtype, layout.whole));
    const TrackedView source = tracked_bits(trial, dtype, view.shape());
    view.array().assign(source.array());
    expect_bytes(trial, layout.name, view.whole(), view.whole_with(source.elements()));
  }
}

/// A patch with an input of each kind: turned, along the rows, and repeated, and of two widths.
void mixed_transpose(Trial& trial) {
  const auto values = [&](DType dtype, const Shape& shape) { return tracked_integers(trial, dtype, shape, -50, 50); };
  const TrackedView turned = values(bf16, {40, 72}).transpose({1, 0});
  const TrackedView row = values(f32, {40}).broadcast_to({72, 40}),
                    column = values(f32, {72, 1}).broadcast_to({72, 40});
  const Fused combine = fuse([](Array a, Array b, Array c) { return a.cast(f32) * b - c; });
  std::vector<double> want = turned.elements().numbers();
  const std::vector<double> b = row.elements().numbers(), c = column.elements().numbers();
  for (std::size_t i = 0; i < want.size(); ++i) want[i] = want[i] * b[i] - c[i];
  trial.expect_close("a * b - c", combine(turned.array(), row.array(), column.array()).to_tensor(), want, {});
}

void overlapping_assign(Trial& trial) {
  const Array square = to_array(trial.gpu(), Data::of(f32, {0, 1, 2, 3}), {2, 2});
  square.assign(square.transpose());
  trial.expect_bits("its own transpose", square.to_tensor(), Data::of(f32, {0, 2, 1, 3}));

  // The second handle shares nothing with the first but the memory.
  const TrackedView x = tracked_bits(trial, f32, {20001});
  const Array alias = Array::wrap(trial.gpu(), x.array().buffer().view(0, 80000), f32, {20000});
  const TrackedView later = x.slice({1}, {20001});
  later.array().assign(alias);
  expect_bytes(trial, "shifted by one", x.array(), later.whole_with(x.slice({0}, {20000}).elements()));

  const TrackedView rows = tracked_bits(trial, f32, {9, 32}), fifth = rows.slice({4, 0}, {5, 32});
  rows.array().assign(fifth.array());
  expect_bytes(trial, "one of its rows, broadcast", rows.array(), fifth.broadcast_to({9, 32}).elements());
}

void joining(Trial& trial) {
  const TrackedView x = tracked_bits(trial, f32, {5, 24, 8});
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<Array> parts;
    std::vector<std::int64_t> begin(3), end(x.shape().begin(), x.shape().end());
    const auto along = static_cast<std::size_t>(axis);
    for (const std::int64_t cut : {std::int64_t{1}, std::int64_t{1}, std::int64_t{4}, x.shape()[along]}) {
      end[along] = cut;
      parts.push_back(x.array().slice(begin, end));
      begin[along] = cut;
    }
    expect_bytes(trial, formatted("along axis {}", axis), concat(parts, axis - 3), x.elements());
  }
  expect_bytes(trial, "the last of three parts", x.array().split(3, 1)[2], x.slice({0, 16, 0}, {5, 24, 8}).elements());

  std::vector<Array> pieces;
  std::vector<double> want;
  for (int i = 1; i <= 40; ++i) {
    pieces.push_back(Array::full(trial.gpu(), f32, {3}, i));
    want.insert(want.end(), 3, i);
  }
  trial.expect_bits("40 pieces", concat(pieces, 0).to_tensor(), Data::of(f32, want));
}

void pending_download(Trial& trial) {
  const TrackedView x = tracked_bits(trial, f32, {67, 131}), turned = x.transpose({1, 0});
  const Pending dense = x.array().to_tensor_async(), view = turned.array().to_tensor_async();
  x.array().assign(Array::full(trial.gpu(), f32, {}, 0));
  trial.expect_bits("a view, since overwritten", view.get(), turned.elements());
  trial.expect_bits("an array, since overwritten", dense.get(), x.elements());
  trial.expect(dense.ready(), "it is ready once it has been had");
  trial.expect_bits("the same again", dense.get(), x.elements());
}

void recorded_views(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const auto integers = [&](const Shape& shape) { return tracked_integers(trial, f32, shape, -99, 99); };
  const Array input = integers({67, 131}).array();
  Array dropped = integers({67}).array(), result;
  const Data subtracted = dropped.broadcast_to({131, 67}).to_tensor();
  const Recording recording = gpu.record([&] { result = (input.transpose() - dropped).neg().neg(); });
  dropped.dispose();
  static_cast<void>(Array::full(gpu, f32, {67}, NAN) - Array::full(gpu, f32, {131, 67}, NAN));

  const TrackedView next = integers({67, 131});
  input.assign(next.array());
  gpu.replay(recording);
  trial.expect_bits("the replay", result.to_tensor(),
                    reference_result(subtraction(), next.transpose({1, 0}).elements(), subtracted));
}

void beyond_31_bits(Trial& trial) {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 8, period = 8;
  const Gpu& gpu = trial.gpu();
  need_room(trial, 3, count, "three arrays of 2 GiB");
  const Array x = Array::arange(gpu, u8, period).broadcast_to({count / period, period}).reshape({count});
  const Array y = x + 100;
  const Data want = Data::of(u8, {106, 107, 100, 101, 102, 103, 104, 105, 106, 107});
  for (const std::int64_t end : {std::int64_t{16}, count / 2 + 4, count})
    trial.expect_bits(formatted("up to element {}", end), y.slice({end - 10}, {end}).to_tensor(), want);
  trial.measure({.work = [&] { static_cast<void>(x + 100); }, .bytes = 2.0 * count});
}

/// Large enough to outrun every cache. Its last rows are checked.
void bandwidth(Trial& trial, DType dtype) {
  const Gpu& gpu = trial.gpu();
  const std::int64_t rows = trial.target().is_processor() ? 8192 : 32768, columns = 4096;
  const auto bytes = static_cast<double>(rows * columns * size_of(dtype));
  need_room(trial, 4, static_cast<std::int64_t>(bytes), "four large arrays");
  const auto noise = [&] {
    return to_array(gpu, trial.random().uniform(dtype, rows), {rows, 1}) +
           to_array(gpu, trial.random().uniform(dtype, columns));
  };
  const auto last_rows = [](const Array& x) { return Data(x.slice({-2}, {}).to_tensor()); };
  const Array a = noise(), b = noise();

  trial.expect_bits("sub", last_rows(a - b), reference_result(subtraction(), last_rows(a), last_rows(b)));
  trial.measure({.work = [&] { static_cast<void>(a - b); }, .bytes = 3 * bytes, .label = "sub"});

  const Fused activation = fuse([](Array p, Array q) { return (p * q + 1).gelu(); });
  std::vector<double> want = last_rows(a).numbers();
  const std::vector<double> factors = last_rows(b).numbers();
  for (std::size_t i = 0; i < want.size(); ++i) want[i] = reference_gelu(want[i] * factors[i] + 1);
  trial.expect_close("gelu", last_rows(activation(a, b)), want, Tolerance::ulps(dtype, 1) + Tolerance{2e-6, 2e-6});
  trial.measure({.work = [&] { static_cast<void>(activation(a, b)); }, .bytes = 3 * bytes, .label = "gelu(a*b+1)"});

  const TrackedView edge(gpu, a.slice({0, -2}, {}).to_tensor(), {rows, 2});
  trial.expect_bits("transpose", last_rows(a.transpose().contiguous()), edge.transpose({1, 0}).elements());
  trial.measure(
      {.work = [&] { static_cast<void>(a.transpose().contiguous()); }, .bytes = 2 * bytes, .label = "transpose"});
}

void small_operation(Trial& trial) {
  const Data a = trial.random().uniform(f32, 1024), b = trial.random().uniform(f32, 1024);
  const Array x = to_array(trial.gpu(), a), y = to_array(trial.gpu(), b);
  trial.expect_bits("sub", (x - y).to_tensor(), reference_result(subtraction(), a, b));
  trial.measure({.work = [&] { static_cast<void>(x - y); }});
}

}  // namespace

void add_array_layout_cases(Suite& suite) {
  const auto add = [&](std::string_view topic, DType dtype, Level level, void (*body)(Trial&, DType)) {
    suite.add(formatted("array/{}/{}", topic, name_of(dtype)), level, [=](Trial& trial) { body(trial, dtype); });
  };
  for (const DType dtype : {u8, bf16, f32, i64}) {  // One of each size.
    add("views/read", dtype, dtype == f32 ? Level::quick : Level::full, reading);
    add("views/write", dtype, dtype == f32 ? Level::quick : Level::full, writing);
    add("views/compute", dtype, dtype == bf16 ? Level::quick : Level::full, computing);
  }
  suite.add("array/views/mixed_transpose", Level::quick, mixed_transpose);
  suite.add("array/views/recorded", Level::quick, recorded_views);
  suite.add("array/overlapping_assign", Level::quick, overlapping_assign);
  suite.add("array/concat", Level::quick, joining);
  suite.add("array/pending_download", Level::quick, pending_download);
  for (const DType dtype : {bf16, f32}) add("bandwidth", dtype, Level::bench, bandwidth);
  suite.add("array/beyond_31_bits", Level::bench, beyond_31_bits);
  suite.add("array/small_operation", Level::bench, small_operation);
}

}  // namespace giz::conformance

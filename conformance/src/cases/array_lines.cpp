// Operations along an axis: reductions, running sums, sorting, softmax and the norms.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/lines.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;
using Gives = LineOperation::Gives;
using Names = std::initializer_list<std::string_view>;

constexpr double infinity = std::numeric_limits<double>::infinity(), nan = std::numeric_limits<double>::quiet_NaN();

struct Layout {
  std::string_view name;
  Shape shape;
  int axis;
};

/// Between them they meet each schedule, whole and ragged, in one part and in several.
const Layout short_rows = {"short_rows", {37, 11}, 1}, rows = {"rows", {3, 1032}, 1};
const Layout long_rows = {"long_rows", {2, 9001}, 1}, huge_row = {"huge_row", {300007}, 0};
const Layout short_columns = {"short_columns", {3, 5, 7}, 1}, columns = {"columns", {301, 128}, 0};
const Layout few_columns = {"few_columns", {2, 2500, 3}, 1};

/// Integers are large enough for their sums to leave the dtype, and for an i64's to need both words.
Data some_numbers(Trial& trial, DType dtype, std::int64_t count) {
  if (is_float(dtype)) return trial.random().uniform(dtype, count, -2, 3);
  if (dtype == i64) return trial.random().integers(dtype, count, -(std::int64_t{1} << 34), std::int64_t{1} << 34);
  Data data = trial.random().bits(dtype, count);
  // The reference works in doubles, which hold these and their sums.
  for (std::int64_t at = 0; dtype == u64 && at < count; ++at) data.set_bits(at, data.bits(at) >> 30 << 30);
  return data;
}

double wrapped(double whole, DType dtype) {
  if (dtype == i64) return whole;
  const double period = std::ldexp(1, static_cast<int>(8 * size_of(dtype)));
  return whole - period * std::floor(whole / period + (is_signed_integer(dtype) ? 0.5 : 0));
}

/// What `operation` gives for the magnitudes bounds the error of any order of additions.
double error_of_sums(const LineOperation& operation, std::vector<double> numbers, const Shape& shape, int axis,
                     DType dtype) {
  for (double& number : numbers) number = std::isfinite(number) ? std::abs(number) : 0;
  return (dtype == f64 ? 0x1p-45 : 0x1p-21) * std::ranges::max(map_lines(numbers, shape, axis, operation.of_line));
}

void expect_lines(Trial& trial, const LineOperation& operation, const Data& got, const Data& data, const Shape& shape,
                  int axis) {
  const bool widens = operation.gives == Gives::sums && !is_float(data.dtype()) && size_of(data.dtype()) < 4;
  const DType dtype = widens ? i64 : data.dtype();
  const std::string what = formatted("{} of {} along axis {}", operation.name, shape.to_string(), axis);
  trial.expect(got.dtype() == (operation.gives == Gives::indices ? i32 : dtype), "the result's dtype");
  if (trial.dry()) return;
  std::vector<double> want = map_lines(data.numbers(), shape, axis, operation.of_line);
  Tolerance tolerance;
  if (operation.gives == Gives::ratios && dtype == f64)
    tolerance = {operation.name == "layer_norm" ? 1e-13 : 0, 1e-13};
  else if (operation.gives == Gives::ratios)
    tolerance = Tolerance::ulps(dtype, 1) + Tolerance{operation.name == "layer_norm" ? 1e-6 : 0, 3e-6};
  else if (operation.gives == Gives::sums && is_float(dtype))
    tolerance = Tolerance::ulps(dtype, 0.5) + Tolerance{error_of_sums(operation, data.numbers(), shape, axis, dtype)};
  else if (operation.gives == Gives::sums)
    for (double& sum : want) sum = wrapped(sum, dtype);
  trial.expect_close(what, got, want, tolerance);
}

void check(Trial& trial, const LineOperation& operation, const Data& data, const Layout& layout) {
  const Array x = to_array(trial.gpu(), data, layout.shape);
  expect_lines(trial, operation, operation.run(x, layout.axis).to_tensor(), data, layout.shape, layout.axis);
}

/// Few different numbers, so that most tie. Line by line: none special, NaNs, each infinity, both, and all -inf.
void special_values(Trial& trial, const LineOperation& operation, std::int64_t length, int axis) {
  constexpr std::int64_t lines = 7;
  const double specials[][2] = {{0.0, -0.0},           {nan, -nan},    {infinity, infinity}, {-infinity, -infinity},
                                {infinity, -infinity}, {infinity, nan}};
  Data data = trial.random().integers(f32, lines * length, -3, 3);
  const auto set = [&](std::int64_t line, std::int64_t at, double number) {
    data.set_number(axis == 1 ? line * length + at : at * lines + line, number);
  };
  for (std::int64_t line = 0; const auto& pair : specials) {
    set(line, length / 2, pair[0]);
    set(line++, length - 1, pair[1]);
  }
  for (std::int64_t at = 0; at < length; ++at) set(lines - 1, at, -infinity);
  check(trial, operation, data, {"", axis == 1 ? Shape{lines, length} : Shape{length, lines}, axis});
}

void views(Trial& trial, const LineOperation& operation, int axis) {
  const TrackedView whole(trial.gpu(), some_numbers(trial, bf16, 4 * 1040), {4, 1040});
  const TrackedView first_row = whole.slice({0, 0}, {1, 1032});
  for (const TrackedView& view :
       {whole.slice({1, 8}, {4, 1040}), whole.slice({0, 1}, {3, 1033}), first_row.broadcast_to({3, 1032}),
        whole.reshape({1040, 4}).slice({0, 1}, {1032, 4}).transpose({1, 0})}) {
    const Data got = operation.run(view.array(), axis).to_tensor();
    expect_lines(trial, operation, got, view.elements(), view.shape(), axis);
    const Array copy = to_array(trial.gpu(), view.elements(), view.shape());
    trial.expect_bits("a view and its copy", got, operation.run(copy, axis).to_tensor());
  }
}

/// A reduction reads these where they lie: stepped, sliced inside, and transposed within and beside its lines.
void gathered_views(Trial& trial, const LineOperation& operation) {
  const TrackedView whole(trial.gpu(), some_numbers(trial, bf16, 9 * 70 * 34), {9, 70, 34});
  const auto expect = [&](const TrackedView& view, int axis) {
    const Data got = operation.run(view.array(), axis).to_tensor();
    expect_lines(trial, operation, got, view.elements(), view.shape(), axis);
    const Array copy = to_array(trial.gpu(), view.elements(), view.shape());
    trial.expect_bits("a view and its copy", got, operation.run(copy, axis).to_tensor());
  };
  for (const int axis : {0, 1, 2}) {
    expect(whole.reshape({9, 1190, 2}).slice({0, 0, 1}, {9, 1190, 2}), axis);
    expect(whole.slice({0, 0, 1}, {9, 70, 4}), axis);
    expect(whole.transpose({0, 2, 1}), axis);
    expect(whole.transpose({1, 0, 2}), axis);
  }
}

void weights(Trial& trial, DType dtype, const Shape& shape, std::int64_t offset) {
  constexpr float eps = 0.25f;
  const Gpu& gpu = trial.gpu();
  const std::int64_t length = shape.back();
  const Data data = some_numbers(trial, dtype, shape.elements()),
             both = some_numbers(trial, dtype, 2 * length + offset);
  const Array x = to_array(gpu, data, shape), packed = to_array(gpu, both);
  const Array weight = packed.slice({offset}, {offset + length}), bias = packed.slice({offset + length}, {});
  const auto expect = [&](std::string_view what, const Array& got, bool is_layer, bool has_weight, bool has_bias) {
    const std::vector<double> want = map_lines(data.numbers(), shape, -1, [&](const Line& line) {
      Line result = reference_norm(line, is_layer, eps);
      for (std::int64_t at = offset; double& y : result) {
        y = y * (has_weight ? both.number(at) : 1) + (has_bias ? both.number(at + length) : 0);
        ++at;
      }
      return result;
    });
    trial.expect_close(what, got.to_tensor(), want, Tolerance::ulps(dtype, 0.5) + Tolerance{3e-6, 3e-6});
  };
  expect("layer_norm", x.layer_norm(weight, bias, eps), true, true, true);
  expect("rms_norm", x.rms_norm(weight, eps), false, true, false);
  if (trial.thorough() && offset == 0) expect("a bias alone", x.layer_norm({}, bias, eps), true, false, true);
}

void known_answers(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const auto of = [&](List<double> numbers, DType dtype = f32) { return to_array(gpu, Data::of(dtype, numbers)); };
  const auto expect = [&](std::string_view what, const Array& got, List<double> want, double error = 0) {
    trial.expect_close(what, got.to_tensor(), want, {error});
  };
  expect("max", of({1, nan, 3}).max(), {nan});
  expect("argmax of a NaN", of({3, nan, 1, 5}).argmax(), {1});
  expect("argmin of a NaN", of({3, nan, 1, 5}).argmin(), {1});
  expect("argmax of a tie", of({2, 7, 7, 1}).argmax(), {1});
  expect("sort", of({5, nan, 4}).sort(), {4, 5, nan});
  expect("argsort", of({5, nan, 4}).argsort(), {2, 0, 1});
  expect("the sum of nothing", Array::empty(gpu, f32, {0}).sum(), {0});
  expect("the mean of nothing", Array::empty(gpu, f32, {0}).mean(), {nan});
  expect("layer_norm", of({30000, 30001, 30002, 30003}).layer_norm(), {-1.341635, -0.447212, 0.447212, 1.341635}, 1e-5);
  expect("rms_norm", of({300, -300, 400, -400}, f16).rms_norm({}, 1e-6f), {0.8485, -0.8485, 1.1314, -1.1314}, 1e-3);
  expect("the sum of f16 ones", Array::full(gpu, f16, {4096}, 1).sum(), {4096});
  expect("the sum of u8 ones", Array::full(gpu, u8, {300}, 1).sum(), {300});
  expect("the mean of f16", Array::full(gpu, f16, {100}, 1000).mean(), {1000});

  std::vector<double> scores(4094, -infinity), shares(4094, 0);
  scores.insert(scores.end(), {0, 1});
  shares.insert(shares.end(), {0.268941, 0.731059});
  expect("softmax", of(scores).softmax(), shares, 1e-5);
}

/// One chain of f32 additions would stop at 2^24.
void many_ones(Trial& trial) {
  need_compiled_kernels(trial);
  constexpr std::int64_t count = 17 << 20;
  const Array ones = Array::full(trial.gpu(), f32, {count}, 1);
  trial.expect_close("sum", ones.sum().to_tensor(), {count}, {});
  trial.expect_close("cumsum", ones.cumsum().slice({-1}, {}).to_tensor(), {count}, {});
}

/// Rows that defeat a plain mean or sum of squares, among ordinary ones.
void extreme_norms(Trial& trial, DType dtype, std::int64_t length) {
  struct Row {
    double centre, deviation;
  };
  constexpr Row kinds[] = {{100.1, 0},    {0.5, 1}, {0, 2e19},  {3e38, 0},
                           {-1e38, 2e38}, {0, 0},   {3000, 16}, {1e-24, 1e-25}};
  std::vector<double> numbers;
  for (const Row& row : kinds)
    for (std::int64_t at = 0; at < length; ++at) numbers.push_back(row.centre + (at % 3 == 0 ? 1 : -1) * row.deviation);
  const Data data = Data::of(dtype, numbers);
  const Array x = to_array(trial.gpu(), data, {std::ssize(kinds), length});
  for (const bool centres : {true, false}) {
    for (const float eps : {1e-12F, 1e-37F}) {
      std::vector<double> want;
      for (std::int64_t row = 0; row < std::ssize(kinds); ++row) {
        const std::vector<double> line = data.slice(row * length, length).numbers();
        const auto mean_of = [&](const auto& term) {
          return std::transform_reduce(line.begin(), line.end(), 0.0, std::plus(), term) / static_cast<double>(length);
        };
        const double mean = centres ? line[0] + mean_of([&](double value) { return value - line[0]; }) : 0;
        const double spread = mean_of([&](double value) { return (value - mean) * (value - mean); });
        for (const double value : line) want.push_back((value - mean) / std::sqrt(spread + eps));
      }
      trial.expect_close(centres ? "layer_norm" : "rms_norm",
                         (centres ? x.layer_norm({}, {}, eps) : x.rms_norm({}, eps)).to_tensor(), want,
                         Tolerance::ulps(dtype, dtype == f32 ? 256 : 1) + Tolerance{.absolute = 1e-30});
    }
  }
}

/// The sum passes 32 bits, though that of each part does not.
void many_bytes(Trial& trial) {
  need_compiled_kernels(trial);
  constexpr std::int64_t count = 17 << 20;
  const Array bytes = Array::full(trial.gpu(), u8, {count}, 255);
  trial.expect_close("sum", bytes.sum().to_tensor(), {255 * count}, {});
  need_room(trial, 1, 8 * count, "an array of 136 MiB");
  trial.expect_close("cumsum", bytes.cumsum().slice({-1}, {}).to_tensor(), {255 * count}, {});
}

void beyond_31_bits(Trial& trial) {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 8;
  const Gpu& gpu = trial.gpu();
  need_room(trial, 1, 9 * count, "arrays of 18 GiB");
  const Array x = Array::full(gpu, u8, {count}, 1), halves = x.reshape({2, -1});
  x.slice({-3}, {-2}).assign(Array::full(gpu, u8, {}, 100));
  trial.expect_close("sum", x.sum().to_tensor(), {count + 99}, {});
  trial.expect_close("cumsum", x.cumsum().slice({-4}, {}).to_tensor(), {count - 3, count + 97, count + 98, count + 99},
                     {});
  trial.expect_close("argmax", halves.argmax(1).to_tensor(), {0, count / 2.0 - 3}, {});
  trial.expect_close("column sums", halves.sum(0).slice({-4}, {}).to_tensor(), {2, 101, 2, 2}, {});
  trial.measure({.work = [&] { static_cast<void>(x.sum()); }, .bytes = count});
}

/// Only the end of the array is touched, and its indices need 64 bits.
void far_rows(Trial& trial) {
  constexpr std::int64_t skipped = std::int64_t{1} << 31, count = 2 * 1100, bytes = 2 * (skipped + count);
  const Gpu& gpu = trial.gpu();
  need_room(trial, 1, bytes, "an array of 4 GiB");
  const Data data = some_numbers(trial, f16, count);
  const Array x = Array::empty(gpu, f16, {skipped + count}).slice({skipped}, {}).reshape({2, -1});
  x.assign(to_array(gpu, data, x.shape()));
  for (const LineOperation& operation : line_operations())
    expect_lines(trial, operation, operation.run(x, 1).to_tensor(), data, x.shape(), 1);
  trial.measure({.work = [&] { static_cast<void>(x.softmax()); }});
}

/// In exact mode a 16-bit softmax is the f32 one, rounded. Two terms add up the same in any order.
void exact_softmax(Trial& trial) {
  trial.gpu().set_exact(true);
  const Array x = to_array(trial.gpu(), some_numbers(trial, f16, 2 * 5000), {5000, 2});
  trial.expect_bits("softmax", x.softmax().to_tensor(), x.cast(f32).softmax().cast(f16).to_tensor());
}

/// Large enough to outrun every cache. Its last two lines are checked.
void bandwidth(Trial& trial, DType dtype) {
  const Gpu& gpu = trial.gpu();
  const std::int64_t height = trial.target().is_processor() ? 4096 : 32768, width = 4096;
  const std::int64_t bytes = height * width * size_of(dtype);
  need_room(trial, 3, bytes, "three large arrays");
  const Array x = to_array(gpu, trial.random().uniform(dtype, height), {height, 1}) +
                  to_array(gpu, trial.random().uniform(dtype, width));
  // With these the reference is that of the plain norms.
  const Array ones = Array::full(gpu, dtype, {width}, 1), zeros = Array::full(gpu, dtype, {width}, 0);
  const auto time = [&](std::string_view name, int axis, std::function<Array()> run = {}) {
    const LineOperation& operation = line_operation(name);
    if (!run) run = [&] { return operation.run(x, axis); };
    const auto edge = [&](const Array& y) { return y.slice({axis == 1 ? -2 : 0, axis == 1 ? 0 : -2}, {}).to_tensor(); };
    const Array result = run();
    const Tensor sample = edge(x);
    expect_lines(trial, operation, edge(result), sample, sample.shape(), axis);
    trial.measure({.work = [&] { run().dispose(); },
                   .bytes = static_cast<double>(bytes + result.shape().elements() * size_of(result.dtype())),
                   .label = formatted("{}{}", axis == 0 ? "column " : "", name)});
  };
  for (const std::string_view name : {"softmax", "sum", "argmax", "cumsum"}) time(name, 1);
  time("layer_norm", 1, [&] { return x.layer_norm(ones, zeros); });
  time("rms_norm", 1, [&] { return x.rms_norm(ones); });
  time("sum", 0);
  time("cumsum", 0);
}

/// Each of the operations on each of the layouts. Every such case is a few kernels, so the lists are sparing.
void add_layouts(Suite& suite, Level level, DType dtype, Names names, List<Layout> layouts) {
  for (const std::string_view name : names)
    for (const Layout& layout : layouts)
      suite.add(formatted("axis/{}/{}/{}", name, name_of(dtype), layout.name), level, [=](Trial& trial) {
        need_dtype(trial, dtype);
        check(trial, line_operation(name), some_numbers(trial, dtype, layout.shape.elements()), layout);
      });
}

void add_schedules(Suite& suite) {
  constexpr Level quick = Level::quick, full = Level::full;
  add_layouts(suite, quick, f32, {"sum", "argmax", "cumsum", "softmax"}, {short_rows, long_rows, columns});
  add_layouts(suite, quick, f32, {"min", "layer_norm", "argsort"}, {short_rows});
  add_layouts(suite, quick, bf16, {"mean", "softmax", "rms_norm"}, {rows});
  add_layouts(suite, quick, f32, {"sort", "top_k_indices"}, {{"two_runs", {1, 1100}, 1}});
  add_layouts(suite, quick, u8, {"sum", "cumsum"}, {long_rows});
  add_layouts(suite, quick, u64, {"min", "argsort"}, {short_rows});
  add_layouts(suite, quick, f64, {"mean", "cumsum", "softmax", "layer_norm", "top_k"}, {short_rows});
  add_layouts(suite, full, f64, {"sum", "argmax", "cumsum", "softmax"}, {long_rows, columns});
  add_layouts(suite, full, f64, {"softmax", "layer_norm"}, {huge_row});
  add_layouts(suite, full, f64, {"min", "rms_norm", "argsort"}, {rows});
  add_layouts(suite, quick, i8, {"sum"}, {columns});
  add_layouts(suite, quick, boolean, {"sum", "cumsum"}, {short_columns});
  add_layouts(suite, full, i8, {"sum", "cumsum"}, {huge_row, few_columns});
  add_layouts(suite, full, boolean, {"sum", "cumsum"}, {long_rows, columns});
  add_layouts(suite, full, f32, {"sum", "argmax", "cumsum", "softmax"}, {huge_row, short_columns, few_columns});
  add_layouts(suite, full, f32, {"mean", "layer_norm", "rms_norm"}, {long_rows, huge_row});
  add_layouts(suite, full, f32, {"sort", "argsort"}, {long_rows, short_columns, {"single", {5, 1}, 1}});
  add_layouts(suite, full, f32, {"top_k", "top_k_indices"}, {short_rows, long_rows});
  add_layouts(suite, full, bf16, {"sum", "argmin", "cumsum", "softmax"}, {columns});
  add_layouts(suite, full, f32, {"cumsum"}, {{"parted_columns", {4500, 8}, 0}, {"low_columns", {2, 150, 12}, 1}});
  add_layouts(suite, full, bf16, {"sum", "argmax", "softmax"},
              {{"pairs", {300, 2}, 1}, {"two_columns", {5, 173, 2}, 1}, {"broad_columns", {70, 7600}, 0}});
  add_layouts(suite, full, i64, {"sum", "argmin", "cumsum"}, {few_columns});
  add_layouts(suite, full, u16, {"sum", "min", "argmax", "cumsum"}, {few_columns});
  add_layouts(suite, full, i8, {"max", "cumsum"}, {short_columns});
  const Layout some_rows = {"some_rows", {2, 1100}, 1};
  for (const DType dtype : {i8, u8, i16, i32, u32, i64, u64, f16})
    add_layouts(suite, full, dtype, {"sum", "cumsum", "max", "argmin", "top_k", "argsort"}, {some_rows});
  add_layouts(suite, full, f16, {"softmax", "layer_norm"}, {some_rows});
  add_layouts(suite, full, bf16, {"argsort"}, {some_rows});
}

}  // namespace

void add_array_line_cases(Suite& suite) {
  add_schedules(suite);
  for (const LineOperation& operation : line_operations()) {
    suite.add(formatted("axis/{}/special_values", operation.name), Level::quick, [&operation](Trial& trial) {
      special_values(trial, operation, 11, 1);
      if (trial.thorough()) special_values(trial, operation, 9001, 1);
      if (trial.thorough() && operation.name.starts_with("arg")) special_values(trial, operation, 2500, 0);
    });
  }
  for (const std::string_view name : {"sum", "cumsum", "argmax", "softmax", "layer_norm", "sort"}) {
    suite.add(formatted("axis/{}/views", name), name == "sum" ? Level::quick : Level::full, [name](Trial& trial) {
      views(trial, line_operation(name), 1);
      if (trial.thorough() && name.ends_with("sum")) views(trial, line_operation(name), 0);
    });
  }
  for (const std::string_view name : {"sum", "argmax"})
    suite.add(formatted("axis/{}/gathered_views", name), Level::full,
              [name](Trial& trial) { gathered_views(trial, line_operation(name)); });
  suite.add("axis/weights/bf16", Level::quick, [](Trial& trial) { weights(trial, bf16, rows.shape, 0); });
  suite.add("axis/weights/unaligned", Level::full, [](Trial& trial) { weights(trial, bf16, rows.shape, 1); });
  suite.add("axis/weights/huge_row", Level::full, [](Trial& trial) { weights(trial, f32, {70001}, 3); });
  suite.add("axis/known_answers", Level::quick, known_answers);
  suite.add("axis/softmax/exact", Level::full, exact_softmax);
  for (const std::int64_t length : {2, 384, 1000, 5001, 140000}) {
    for (const DType dtype : {f32, bf16})
      suite.add(formatted("axis/extreme_norms/{}/{}", name_of(dtype), length),
                length == 384 && dtype == f32 ? Level::quick : Level::full, [=](Trial& trial) {
                  if (length > 10000) need_compiled_kernels(trial);
                  extreme_norms(trial, dtype, length);
                });
  }
  suite.add("axis/many_ones", Level::full, many_ones);
  suite.add("axis/many_bytes", Level::full, many_bytes);
  for (const DType dtype : {bf16, f32})
    suite.add(formatted("axis/bandwidth/{}", name_of(dtype)), Level::bench,
              [dtype](Trial& trial) { bandwidth(trial, dtype); });
  suite.add("axis/beyond_31_bits", Level::bench, beyond_31_bits);
  suite.add("axis/far_rows", Level::bench, far_rows);
}

}  // namespace giz::conformance

// Convolutions against their definition, and the speed of those in some known models.
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/product.hpp"

namespace giz::conformance {
namespace {

struct ConvCase {
  Shape x, w;
  std::vector<std::int64_t> stride, padding, dilation, output_padding = {0};
  bool is_transposed = false;

  [[nodiscard]] Conv options() const { return {stride, padding, dilation, x.back() / w.back(), output_padding}; }
  [[nodiscard]] std::string name() const {
    return formatted("{}{} by {}, stride {}, padding {}, dilation {}", is_transposed ? "transposed " : "",
                     x.to_string(), w.to_string(), joined(stride), joined(padding), joined(dilation));
  }
};

/// One output, from dense operands.
Dot convolved(const ConvCase& c, std::span<const float> x, std::span<const float> w, const Shape& result,
              std::int64_t at) {
  const std::int64_t channels = c.w.back(), taps = c.w.elements() / c.w[0] / channels, out = at % result.back();
  const std::int64_t first_channel = out / (c.w[0] / (c.x.back() / channels)) * channels;
  Dot total;
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    std::int64_t outer_output = at / result.back(), outer_tap = tap, pixel = 0, pitch = 1;
    bool exists = true;
    for (std::size_t axis = c.x.size() - 2; axis > 0; --axis) {
      const std::int64_t output = outer_output % result[axis],
                         offset = outer_tap % c.w[axis] * c.dilation[axis - 1] - c.padding[axis - 1];
      const std::int64_t stride = c.stride[axis - 1],
                         input = c.is_transposed ? (output - offset) / stride : output * stride + offset;
      exists = exists && input >= 0 && input < c.x[axis] && (!c.is_transposed || (output - offset) % stride == 0);
      pixel += input * pitch;
      pitch *= c.x[axis];
      outer_output /= result[axis];
      outer_tap /= c.w[axis];
    }
    if (!exists) continue;
    const Dot part = dot(x.subspan((outer_output * pitch + pixel) * c.x.back() + first_channel, channels),
                         w.subspan((out * taps + tap) * channels, channels));
    total = {total.exact + part.exact, total.magnitude + part.magnitude};
  }
  return total;
}

/// The fused form has a bias, and adds a residual.
void check_convolution(Trial& trial, DType dtype, const ConvCase& c, bool is_fused) {
  static const Fused add = fuse([](Array sum, Array residual) { return sum + residual; });
  const Array x = random_array(trial, dtype, c.x), w = random_array(trial, dtype, c.w);
  Shape shape = c.x;
  shape[shape.size() - 1] = c.w[0];
  for (std::size_t at = 0; at + 2 < shape.size(); ++at) {
    const std::int64_t span = (c.w[at + 1] - 1) * c.dilation[at] + 1 - 2 * c.padding[at], inputs = c.x[at + 1];
    shape[at + 1] = c.is_transposed ? (inputs - 1) * c.stride[at] + span + c.output_padding[at]
                                    : (inputs - span) / c.stride[at] + 1;
  }
  const Array bias = random_array(trial, dtype, {c.w[0]}), residual = random_array(trial, dtype, shape);
  Conv options = c.options();
  if (is_fused)
    options = {options.stride, options.padding, options.dilation, options.groups, options.output_padding, bias, add,
               {residual}};

  const std::vector<float> images = x.to_tensor().floats(), filters = w.to_tensor().floats();
  const std::vector<float> biases = bias.to_tensor().floats(), residuals = residual.to_tensor().floats();
  std::vector<Dot> want;
  for (std::int64_t at = 0; at < shape.elements(); ++at) {
    Dot& each = want.emplace_back(convolved(c, images, filters, shape, at));
    if (is_fused) each = {each.exact + biases[at % c.w[0]] + residuals[at], each.magnitude + 2};
  }
  const auto run = [&] {
    const Array y = (c.is_transposed ? conv_transpose : conv)(x, w, options);
    trial.expect(y.shape() == shape, formatted("{} gives the shape {}", c.name(), shape.to_string()));
    return Data(y.to_tensor());
  };
  expect_within(trial, c.name(), trial.thorough() && is_fused ? trial.with_every_candidate(run) : run(), want, 0x1p-20);
}

/// Any rank, stride, padding, dilation and groups, with no axis too short for them.
ConvCase random_convolution(Random& random) {
  const auto from = [&](std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random.next() % (high - low + 1));
  };
  const std::int64_t rank = from(1, 3), groups = from(1, 3);
  ConvCase c = {{from(0, 5) == 0 ? 0 : 2}, {groups * from(1, 9)}, {}, {}, {}, {}, from(0, 1) == 0};
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    c.stride.push_back(from(1, rank == 1 ? 5 : 2));
    c.padding.push_back(from(0, 2));
    c.dilation.push_back(from(1, 3));
    c.output_padding.push_back(c.is_transposed ? from(0, c.stride.back() - 1) : 0);
    c.w.push_back(from(1, 5 - rank));
    c.x.push_back((c.is_transposed ? 2 * c.padding.back() : (c.w.back() - 1) * c.dilation.back()) + from(1, 3));
  }
  c.w.push_back(std::array{1, 1, 3, 8, 10}.at(from(0, 4)));
  c.x.push_back(groups * c.w.back());
  return c;
}

struct ConvSpeed {
  std::string_view name;
  /// Of the image, where 0 rows stand for one axis; then of the filters.
  std::int64_t height, width, channels, out, taps, stride;
};

constexpr ConvSpeed known_convolutions[] = {
    {"resnet/stem", 224, 224, 3, 64, 7, 2},     {"resnet/56", 56, 56, 64, 64, 3, 1},
    {"resnet/expand", 56, 56, 64, 256, 1, 1},   {"resnet/down", 56, 56, 128, 128, 3, 2},
    {"resnet/28", 28, 28, 128, 128, 3, 1},      {"resnet/shortcut", 28, 28, 512, 1024, 1, 2},
    {"resnet/14", 14, 14, 256, 256, 3, 1},      {"resnet/7", 7, 7, 512, 512, 3, 1},
    {"unet/64", 64, 64, 320, 320, 3, 1},        {"unet/32", 32, 32, 640, 640, 3, 1},
    {"unet/16", 16, 16, 1280, 1280, 3, 1},      {"whisper/first", 0, 3000, 80, 384, 3, 1},
    {"whisper/second", 0, 3000, 384, 384, 3, 2}};

void time_convolution(Trial& trial, const ConvSpeed& speed, std::int64_t batch) {
  need_speed(trial);
  const std::size_t rank = speed.height == 0 ? 1 : 2;
  const ConvCase c = {
      rank == 1 ? Shape{batch, speed.width, speed.channels} : Shape{batch, speed.height, speed.width, speed.channels},
      rank == 1 ? Shape{speed.out, speed.taps, speed.channels}
                : Shape{speed.out, speed.taps, speed.taps, speed.channels},
      std::vector(rank, speed.stride), std::vector(rank, speed.taps / 2), std::vector<std::int64_t>(rank, 1)};
  const Array x = random_array(trial, DType::bf16, c.x), w = random_array(trial, DType::bf16, c.w),
              y = conv(x, w, c.options());
  // Some outputs of the last image.
  ConvCase last = c;
  last.x[0] = 1;
  const std::vector<float> image = x.slice({batch - 1}, {batch}).to_tensor().floats(), filters = w.to_tensor().floats();
  const Data outputs = y.slice({batch - 1}, {batch}).to_tensor();
  constexpr std::int64_t samples = 200;
  Data got(DType::bf16, samples);
  std::vector<Dot> want;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const std::int64_t at = sample * (outputs.size() - 1) / (samples - 1);
    got.set_bits(sample, outputs.bits(at));
    want.push_back(convolved(last, image, filters, y.shape(), at));
  }
  expect_within(trial, c.name(), got, want, 0x1p-20);
  trial.measure(
      {.work = [&, options = c.options()] { conv(x, w, options).dispose(); },
       .flops = 2.0 * static_cast<double>(y.shape().elements() * c.w.elements()) / static_cast<double>(speed.out),
       .bytes = 2.0 * static_cast<double>(c.x.elements() + c.w.elements() + y.shape().elements()),
       .dtype = DType::bf16});
}

}  // namespace

void add_convolution_cases(Suite& suite) {
  const auto add = [&](std::string_view name, Level level, DType dtype, const ConvCase& c) {
    suite.add(formatted("conv/{}/{}", name_of(dtype), name), level,
              [=](Trial& trial) { check_convolution(trial, dtype, c, true); });
  };
  add("groups", Level::quick, DType::bf16, {{2, 7, 9, 32}, {48, 3, 2, 16}, {2, 1}, {1, 2}, {1, 2}});
  add("depthwise", Level::quick, DType::f16, {{2, 6, 7, 16}, {16, 3, 3, 1}, {1, 2}, {1, 1}, {1, 1}});
  add("transposed", Level::full, DType::f32, {{1, 5, 8}, {6, 4, 8}, {2}, {1}, {1}, {1}, true});
  add("three_channels", Level::quick, DType::f16, {{1, 13, 11, 3}, {24, 7, 7, 3}, {2, 2}, {3, 3}, {1, 1}});
  add("deep", Level::full, DType::f16, {{1, 5, 5, 256}, {40, 3, 3, 256}, {1, 1}, {1, 1}, {1, 1}});
  add("pointwise", Level::full, DType::bf16, {{2, 5, 5, 24}, {40, 1, 1, 24}, {1, 1}, {0, 0}, {1, 1}});
  for (const DType dtype : {DType::bf16, DType::f32}) {
    suite.add(formatted("conv/{}/random", name_of(dtype)), Level::full, [dtype](Trial& trial) {
      for (int round = 0; round < 6; ++round)
        check_convolution(trial, dtype, random_convolution(trial.random()), false);
    });
  }
  for (const ConvSpeed& speed : known_convolutions)
    for (const std::int64_t batch : {1, 64})
      suite.add(formatted("conv/bf16/{}/{}x{}x{}x{}:{}x{}:{}", speed.name, batch, speed.height, speed.width,
                          speed.channels, speed.out, speed.taps, speed.stride),
                Level::bench, [&speed, batch](Trial& trial) { time_convolution(trial, speed, batch); });
}

}  // namespace giz::conformance

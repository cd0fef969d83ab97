// Runs the feed-forward products of a BERT-style model, such as sentence-transformers/all-MiniLM-L6-v2, as one tuned
// and recorded chain. In f32 the result must have the cpu device's bits, and in 16 bits each product must lie within
// one rounding of float64.
#include <algorithm>
#include <boost/program_options.hpp>
#include <cmath>
#include <cstdio>
#include <giz/array.hpp>
#include <iostream>
#include <random>

namespace {

using giz::Array;
using giz::DType;

struct Dense {
  Array weight, bias;
};

/// Each layer's two products in turn: one widens and applies gelu, and one narrows and adds the layer's input.
std::vector<Dense> load_products(const giz::SafeTensors& file, const giz::Gpu& gpu, DType dtype) {
  const std::vector<std::string> present = file.names();
  std::vector<std::string> names;
  for (int layer = 0;; ++layer) {
    const std::string prefix = "encoder.layer." + std::to_string(layer);
    if (std::ranges::count(present, prefix + ".intermediate.dense.weight") == 0) break;
    for (const char* part :
         {".intermediate.dense.weight", ".intermediate.dense.bias", ".output.dense.weight", ".output.dense.bias"})
      names.push_back(prefix + part);
  }
  if (names.empty()) throw std::runtime_error("the model has no encoder.layer.0.intermediate.dense.weight");

  const std::map<std::string, Array> arrays = file.load(gpu, names);
  std::vector<Dense> products;
  for (std::size_t at = 0; at < names.size(); at += 2)
    products.push_back({arrays.at(names[at]).cast(dtype), arrays.at(names[at + 1]).cast(dtype)});
  return products;
}

/// The input, and then every product's output.
std::vector<Array> run_chain(const std::vector<Dense>& products, const Array& input) {
  static const giz::Fused gelu = giz::fuse([](Array sum) { return sum.gelu(); });
  static const giz::Fused add = giz::fuse([](Array sum, Array residual) { return sum + residual; });
  std::vector<Array> values = {input};
  for (std::size_t at = 0; at < products.size(); at += 2) {
    const auto& [up, up_bias] = products[at];
    const auto& [down, down_bias] = products[at + 1];
    values.push_back(giz::linear(values[at], up, {.bias = up_bias, .then = gelu}));
    values.push_back(giz::linear(values[at + 1], down, {.bias = down_bias, .then = add, .with = {values[at]}}));
  }
  return values;
}

/// The largest error of any product, on the inputs that it really had, as a share of what one rounding allows.
double worst_error(const std::vector<Dense>& products, const std::vector<Array>& values) {
  const bool is_f16 = values[0].dtype() == DType::f16;
  const auto host = [](const Array& array) { return array.to_tensor().floats(); };
  double worst = 0;
  for (std::size_t at = 0; at < products.size(); ++at) {
    const std::vector<float> x = host(values[at]), w = host(products[at].weight), bias = host(products[at].bias);
    const std::vector<float> got = host(values[at + 1]), residual = host(values[at - at % 2]);
    const std::size_t columns = bias.size(), depth = w.size() / columns;
    for (std::size_t output = 0; output < got.size(); ++output) {
      double sum = bias[output % columns], magnitude = std::fabs(sum);
      for (std::size_t k = 0; k < depth; ++k) {
        const double term = double{x[output / columns * depth + k]} * w[output % columns * depth + k];
        sum += term;
        magnitude += std::fabs(term);
      }
      const double want = at % 2 == 0 ? sum / 2 * std::erfc(-sum / std::sqrt(2.0)) : sum + residual[output];
      // Half a step of the dtype, and what adding in f32 can lose.
      const double allowed = std::fabs(want) * (is_f16 ? 0x1p-11 : 0x1p-8) + magnitude * 0x1p-18;
      const double share = std::fabs(got[output] - want) / allowed;
      worst = std::isnan(share) ? INFINITY : std::max(worst, share);
    }
  }
  return worst;
}

giz::Tensor random_tokens(std::int64_t tokens, std::int64_t width) {
  std::minstd_rand generator;
  std::vector<float> numbers(static_cast<std::size_t>(tokens * width));
  std::ranges::generate(numbers, [&] { return std::uniform_real_distribution<float>(-1, 1)(generator); });
  return giz::Tensor::from(numbers).reshape({tokens, width});
}

/// Whether the results are right.
bool run_model(const giz::SafeTensors& file, const giz::Gpu& gpu, DType dtype, std::int64_t tokens) {
  const std::vector<Dense> products = load_products(file, gpu, dtype);
  const giz::Tensor host_input = random_tokens(tokens, products[0].weight.shape()[1]).cast(dtype);

  // The recording is made on zeros, so that only a replay can give the results that are checked.
  const Array input = Array::full(gpu, dtype, host_input.shape(), 0);
  std::vector<Array> values;
  const giz::Recording recording = gpu.record([&] { values = run_chain(products, input); });
  input.assign(host_input.on(gpu));
  gpu.sync();
  constexpr int replays = 20;
  const std::int64_t start = gpu.now();
  for (int replay = 0; replay < replays; ++replay) gpu.replay(recording);
  gpu.sync();
  std::printf("%-4s  %zu products on %ld tokens: %.1f us a replay; ", std::string(giz::name_of(dtype)).c_str(),
              products.size(), static_cast<long>(tokens), static_cast<double>(gpu.now() - start) * 1e-3 / replays);

  if (dtype != DType::f32) {
    const double worst = worst_error(products, values);
    std::printf("the worst error is %.3f of one rounding\n", worst);
    return worst <= 1;
  }
  const giz::Gpu cpu = giz::open_or_cpu({.device = "cpu"});
  const Array expected = run_chain(load_products(file, cpu, dtype), host_input.on(cpu)).back();
  const bool same = values.back().to_tensor().bytes() == expected.to_tensor().bytes();
  std::printf("the bits %s the cpu device's\n", same ? "are" : "are NOT");
  return same;
}

}  // namespace

int main(int argc, char** argv) try {
  namespace po = boost::program_options;
  std::string model;
  std::int64_t tokens = 0;
  giz::Options options;
  po::options_description flags("Usage: feed_forward MODEL [options]");
  auto add = flags.add_options();
  add("model", po::value(&model)->required(), "a safetensors file, or a model's folder");
  add("tokens", po::value(&tokens)->default_value(128), "rows of the input");
  add("device", po::value<std::string>()->notifier([&](const std::string& name) { options.device = name; }),
      "in place of GIZLANG_DEVICE");
  add("help", "show this");
  try {
    po::variables_map given;
    const auto positional = po::positional_options_description().add("model", 1);
    po::store(po::command_line_parser(argc, argv).options(flags).positional(positional).run(), given);
    if (given.contains("help")) return std::cout << flags, 0;
    po::notify(given);
    if (tokens < 1 || tokens > 1 << 20) throw po::error("--tokens must be from 1 to 1048576");
  } catch (const po::error& error) {
    std::cerr << "feed_forward: " << error.what() << '\n' << flags;
    return 2;
  }

  const giz::SafeTensors file(std::u8string(model.begin(), model.end()));  // UTF-8, on Windows too.
  const giz::Gpu gpu = giz::open_or_cpu(options);
  std::printf("%s (%s, %s)\n", gpu.name().c_str(), gpu.kind().c_str(), gpu.arch().c_str());
  bool right = true;
  for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) right = run_model(file, gpu, dtype, tokens) && right;
  const giz::GpuStats stats = gpu.stats();
  std::cout << "compiled " << stats.compiles << " kernels, read " << stats.cache_hits << " from the cache, tuned "
            << stats.tunes << " products\n";
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "feed_forward: %s\n", error.what());
  return 1;
}

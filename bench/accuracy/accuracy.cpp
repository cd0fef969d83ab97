// Measures the worst error of each math function on a device, against the host's double-precision functions.
#include <giz/gpu.hpp>

#include <atomic>
#include <boost/program_options.hpp>
#include <chrono>
#include <cstdio>
#include <future>
#include <sstream>
#include <thread>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tests/support/math_accuracy.hpp"

namespace giz::test {
namespace {

constexpr std::int64_t magnitudes = std::int64_t{1} << 31;
/// Magnitudes in one run of the kernel.
constexpr std::int64_t batch = 1 << 19;
constexpr int workgroup = 256;
constexpr std::uint32_t sign_bit = 0x80000000;

struct Finding {
  double error = 0;
  float x = 0, y = 0;
  /// Of all results, whatever their order: equal on two devices when they gave the same bits, NaN payloads aside.
  std::uint64_t checksum = 0;

  void add(const Finding& other) {
    const std::uint64_t sum = checksum + other.checksum;
    if (other.error > error) *this = other;
    checksum = sum;
  }
};

/// Writes rows of `batch` floats: f(x), f(-x), and for a function of two the y that went with each.
Program sweep(const MathFunction& function) {
  Builder k(std::string(function.name), workgroup);
  const Memory rows = k.output(DType::f32);
  const Value first = k.scalar(DType::u32), stride = k.scalar(DType::u32), i = k.global_index(DType::u32);
  k.loop(0U, k.constant(DType::u32, 2), 1U, [&](Value negative) {
    const Value magnitude = first + i * stride, x = bitcast(magnitude | negative << 31, DType::f32);
    const Value y = partner_of(function, x), at = negative * batch + i;
    rows.store(at, function.build(x, y));
    if (function.partner != nullptr) rows.store(at + 2 * batch, y);
  });
  return k.finish();
}

/// The output of one run, on the host.
class Results {
 public:
  Results(const MathFunction& function, const Pinned& rows, std::int64_t first, std::int64_t stride)
      : function_(function),
        rows_(reinterpret_cast<const float*>(rows.data().data())),
        first_(first),
        stride_(stride) {}

  [[nodiscard]] Finding check(std::int64_t count) {
    constexpr std::int64_t stretch = 512;
    for (std::int64_t begin = 0; begin < count; begin += stretch) {
      const std::int64_t end = std::min(begin + stretch, count);
      const bool positive_flat = absorb(0, begin, end), negative_flat = absorb(1, begin, end);
      // Where neighbouring floats all give one result, the true values are monotonic, so the ends are the worst.
      const bool flat = positive_flat && negative_flat && stride_ == 1 && function_.partner == nullptr;
      for (std::int64_t at = begin; at < end; at += flat ? std::max<std::int64_t>(end - 1 - begin, 1) : 1) compare(at);
    }
    return finding_;
  }

 private:
  [[nodiscard]] std::uint32_t magnitude(std::int64_t at) const {
    return static_cast<std::uint32_t>(first_ + at * stride_);
  }

  /// Adds part of a row to the checksum, and tells whether it holds one value only.
  bool absorb(int row, std::int64_t begin, std::int64_t end) {
    const auto bits = [&](std::int64_t at) {
      const auto raw = std::bit_cast<std::uint32_t>(rows_[row * batch + at]);
      return (raw & ~sign_bit) > 0x7F800000 ? ~0U : raw;
    };
    const std::uint32_t head = bits(begin), sign = row == 0 ? 0 : sign_bit;
    std::uint32_t differences = 0;
    std::uint64_t sum = 0;
    for (std::int64_t at = begin; at < end; ++at) {
      differences |= bits(at) ^ head;
      sum += std::uint64_t{bits(at)} * ((magnitude(at) | sign) * 0x9E3779B1 | 1);
    }
    finding_.checksum += sum;
    return differences == 0;
  }

  void compare(std::int64_t at) {
    double want = 0;
    for (int row = 0; row < 2; ++row) {
      const auto x = std::bit_cast<float>(magnitude(at) | (row == 0 ? 0 : sign_bit));
      const float y = function_.partner != nullptr ? rows_[(2 + row) * batch + at] : 0;
      if (row == 0 || function_.parity == Parity::none)
        want = function_.exact(x, y);
      else if (function_.parity == Parity::odd)
        want = -want;
      const double error = error_in_ulp(function_.ulp, x, rows_[row * batch + at], want);
      if (error > finding_.error) finding_ = {error, x, y, finding_.checksum};
    }
  }

  const MathFunction& function_;
  const float* rows_;
  std::int64_t first_, stride_;
  Finding finding_;
};

Finding measure(const Gpu& gpu, const MathFunction& function, std::int64_t stride, int threads) {
  const Kernel kernel = gpu.compile(formatted("accuracy.{}", function.name), [&] { return sweep(function); });
  const std::int64_t total = ceil_div(magnitudes, stride), bytes = (function.partner != nullptr ? 4 : 2) * batch * 4;
  std::atomic<std::int64_t> next = 0;
  const auto work = [&] {
    const Buffer on_device = gpu.bytes(bytes);
    const Pinned on_host = gpu.pinned(bytes);
    Finding finding;
    for (std::int64_t first = next.fetch_add(batch); first < total; first = next.fetch_add(batch)) {
      const std::int64_t count = std::min(batch, total - first);
      gpu.run(kernel, ceil_div(count, workgroup), workgroup, {on_device}, {first * stride, stride});
      gpu.read_into(on_device, on_host, 0);
      finding.add(Results(function, on_host, first * stride, stride).check(count));
    }
    return finding;
  };
  std::vector<std::future<Finding>> parts(static_cast<std::size_t>(threads));
  for (std::future<Finding>& part : parts) part = std::async(std::launch::async, work);
  Finding finding;
  for (std::future<Finding>& part : parts) finding.add(part.get());
  return finding;
}

void print(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

struct Request {
  std::int64_t stride = 1021;
  int threads = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
  std::vector<std::string> names;
};

/// Whether all functions kept their limits.
bool report(const Request& request) {
  const Gpu gpu = open_or_cpu();
  print(formatted("{} ({}:{}), stride {}", gpu.name(), gpu.kind(), gpu.arch(), request.stride));
  print(formatted("{:16}{:>8}{:>7}  {:32}{:>16}{:>9}", "function", "ulp", "limit", "at", "checksum", "seconds"));
  bool all_within = true;
  for (const MathFunction& function : math_functions) {
    if (!request.names.empty() && std::ranges::count(request.names, function.name) == 0) continue;
    const auto start = std::chrono::steady_clock::now();
    const Finding worst = measure(gpu, function, request.stride, request.threads);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    const std::string at =
        function.partner != nullptr ? formatted("{}, {}", worst.x, worst.y) : formatted("{}", worst.x);
    const bool within = worst.error <= function.limit;
    print(formatted("{:16}{:8.3f}{:7}  {:32}{:016x}{:9.1f}{}", function.name, worst.error, function.limit, at,
                    worst.checksum, taken.count(), within ? "" : "  OVER THE LIMIT"));
    all_within = all_within && within;
  }
  return all_within;
}

/// Gives nothing after printing the help. Throws program_options::error.
std::optional<Request> parse(int count, char** arguments) {
  namespace po = boost::program_options;
  Request request;
  po::options_description options("Measures the math library's errors on the best device, or on GIZLANG_DEVICE");
  auto add = options.add_options();
  add("help", "print this");
  add("stride", po::value(&request.stride)->default_value(request.stride),
      "the step between bit patterns; 1 tries all");
  add("threads", po::value(&request.threads)->default_value(request.threads), "host threads that compare");
  add("function", po::value(&request.names)->multitoken(), "only these functions");
  po::variables_map given;
  const po::positional_options_description no_positional;
  po::store(po::command_line_parser(count, arguments).options(options).positional(no_positional).run(), given);
  po::notify(given);
  if (given.count("help") != 0) {
    std::ostringstream help;
    help << options;
    print(help.str());
    return std::nullopt;
  }
  if (request.stride < 1 || request.stride > magnitudes) throw po::error("--stride must be from 1 to 2^31");
  if (request.threads < 1) throw po::error("--threads must be at least 1");
  for (const std::string& name : request.names)
    if (std::ranges::count(math_functions, name, &MathFunction::name) == 0)
      throw po::error("no function is named " + name);
  return request;
}

}  // namespace
}  // namespace giz::test

int main(int count, char** arguments) {
  try {
    const auto request = giz::test::parse(count, arguments);
    return !request || giz::test::report(*request) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_accuracy: %s\n", error.what());
    return dynamic_cast<const boost::program_options::error*>(&error) != nullptr ? 2 : 1;
  }
}

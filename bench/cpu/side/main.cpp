// Our side of bench/cpu/run.py, which makes the inputs, checks the result, and has us take turns with the peer.
#include <iostream>
#include <span>

#include "bench/cpu/side/works.hpp"

namespace {

constexpr char usage[] = R"(Usage: bench_cpu WORK RESULT.npy INPUT.npy...
Does the work once on the cpu device, saves the result as f32, and prints the device's name. Then, for each number on
the standard input, does it so many times and prints the seconds that they took.
)";

void serve(std::string_view name, const char* result, std::span<char*> files) {
  const giz::Gpu gpu = giz::open_or_cpu({.device = "cpu"});
  std::vector<giz::Array> inputs;
  for (const char* file : files) inputs.push_back(giz::load_npy(file).on(gpu));
  const giz::bench::Work work = giz::bench::make_work(name, inputs);
  giz::save_npy(result, work().to_tensor().cast(giz::DType::f32));
  std::cout << gpu.name() << ", " << gpu.arch() << '\n' << std::flush;

  for (std::int64_t calls = 0; std::cin >> calls;) {
    const std::int64_t start = gpu.now();
    while (calls-- > 0) work().dispose();
    gpu.sync();
    std::cout << static_cast<double>(gpu.now() - start) * 1e-9 << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << usage;
    return 2;
  }
  try {
    serve(argv[1], argv[2], std::span(argv + 3, argv + argc));
  } catch (const std::exception& error) {
    std::cerr << "bench_cpu: " << error.what() << '\n';
    return 1;
  }
}

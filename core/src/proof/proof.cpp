#include "core/src/proof/proof.hpp"

#include <giz/version.hpp>

#include <algorithm>
#include <map>
#include <random>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/proof/paths.hpp"
#include "core/src/system/identity.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

/// What is wrong with each path that was checked, by its name. Empty is nothing.
using Problems = std::map<std::string, std::string>;

/// Much of a driver comes with the system.
std::string digest_of_model_and_driver(const Device& device) {
  const Backend& backend = device.backend;
  return digest_of({"proof", backend.kind(), backend.name(), ir::fingerprint(backend.target_info()),
                    text_of(backend.info().driver), text_of(backend.info().compiler), system_version(),
                    device.request.plugin->build(), library_version});
}

std::string as_lines(const Problems& problems) {
  std::string text;
  for (const auto& [path, problem] : problems) append_formatted(text, "{}\t{}\n", path, problem);
  return text;
}

Problems problems_in(std::string_view text) {
  Problems problems;
  for (const std::string& line : split(text, '\n'))
    if (const std::size_t gap = line.find('\t'); gap != line.npos) problems[line.substr(0, gap)] = line.substr(gap + 1);
  return problems;
}

std::string first_line_of(const GpuError& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(0, text.find('\n')));
}

/// Runs the products on a second handle to the hardware, so that the user's statistics and pool show nothing of them.
class Examiner {
 public:
  explicit Examiner(const Device& device)
      : gpu_(detail::Handles::gpu(Device::open_apart(device.request, unlimited(device.settings)))),
        // The thread may be recording on another device.
        mode_(backend(), {}) {}

  /// Whether the device was lost in a path's own kernel.
  [[nodiscard]] bool was_lost_on_path() const { return is_on_path_ && backend().is_lost(); }

  /// Empty if the path gives what the plain tier does.
  [[nodiscard]] std::string difference_on(const FastPath& path) {
    const Buffer left = operand(path.m * path.k), right = operand(path.k * path.n);
    // Neither is a whole number, so two kernels that write nothing differ too.
    const Buffer plain = filled(path.m * path.n, 0.25F), fast = filled(path.m * path.n, 0.5F);
    const Program baseline = plain_product();
    gpu_.run(compiled(baseline), path.m, baseline.threads(), {plain, left, right}, {path.n, path.k});
    const std::vector<float> wanted = gpu_.download(plain);

    const Program product = path.product();
    is_on_path_ = true;
    gpu_.run(compiled(product), path.blocks, product.threads(), {fast, left, right});
    const std::vector<float> got = gpu_.download(fast);
    is_on_path_ = false;

    const auto [wrong, right_one] = std::ranges::mismatch(got, wanted);
    if (wrong == got.end()) return {};
    const auto at = wrong - got.begin();
    return formatted("element [{}, {}] of a small product is {}, and the plain tier gives {}", at / path.n, at % path.n,
                     *wrong, *right_one);
  }

 private:
  [[nodiscard]] static Settings unlimited(Settings settings) {
    settings.memory_limit = {};
    settings.bundle = {};
    return settings;
  }
  [[nodiscard]] const Backend& backend() const { return detail::Handles::described(gpu_, "open").backend; }
  [[nodiscard]] Kernel compiled(const Program& program) const {
    return library::compile(gpu_, program.name(), [&] { return program; });
  }
  [[nodiscard]] Buffer filled(int count, float value) const {
    return gpu_.upload(std::vector(static_cast<std::size_t>(count), value));
  }
  /// Every dtype holds these, and their sums are exact in any order.
  [[nodiscard]] Buffer operand(int count) {
    std::vector<float> numbers(static_cast<std::size_t>(count));
    for (float& number : numbers) number = static_cast<float>(random_() % 7) - 3;
    return gpu_.upload(numbers);
  }

  Gpu gpu_;
  ModeScope mode_;
  std::minstd_rand random_;
  bool is_on_path_ = false;
};

/// The verdicts on one model and driver.
class Proof {
 public:
  explicit Proof(Device& device) : device_(device), digest_(digest_of_model_and_driver(device)) {
    if (device.settings.proof != ProofMode::always) kept_ = problems_in(device.disk_cache.load(digest_).value_or(""));
  }

  [[nodiscard]] std::string problem_of(const FastPath& path) {
    if (const auto known = kept_.find(path.name); known != kept_.end()) return known->second;
    try {
      if (!examiner_) examiner_.emplace(device_);
      return keep(path, examiner_->difference_on(path));
    } catch (const GpuError& error) {
      // Any other failure may pass, as a lack of memory does, so the next start tries again.
      if (!examiner_ || !examiner_->was_lost_on_path()) return "it could not be checked: " + first_line_of(error);
      keep(path, "a small product lost the device: " + first_line_of(error));
      throw_error(error.kind(), "checking {} lost the device. With a cache folder, the next start does without it. {}",
                  path.name, error.what());
    }
  }

 private:
  const std::string& keep(const FastPath& path, const std::string& problem) {
    log_debug("checked {}: {}", path.name, problem.empty() ? "it is right" : problem);
    const std::string& kept = kept_[path.name] = problem;
    device_.disk_cache.store(digest_, as_lines(kept_));
    return kept;
  }

  Device& device_;
  std::string digest_;
  Problems kept_;
  std::optional<Examiner> examiner_;
};

}  // namespace

std::vector<PathVerdict> prove(Device& device) {
  Backend& backend = device.backend;
  const ProofMode mode = device.settings.proof;
  if (mode == ProofMode::off || (mode == ProofMode::once && backend.info().is_proven)) return {};
  const Target whole = backend.target();
  const std::vector<FastPath> paths = fast_paths_of(whole);
  if (paths.empty()) return {};

  Proof proof(device);
  std::vector<PathVerdict> verdicts;
  for (const FastPath& path : paths) {
    if (std::ranges::count(fast_paths_of(backend.target()), path.name, &FastPath::name) == 0) continue;
    const std::string problem = proof.problem_of(path);
    verdicts.push_back({path.name, problem});
    if (problem.empty()) continue;
    warn("{} does without {}: {}. `gizgpu report` writes a file for a bug report.", backend.name(), path.name, problem);
    ir::TargetInfo fewer = backend.target_info();
    path.turn_off(fewer);
    backend.restrict_to(fewer);
  }
  return verdicts;
}

}  // namespace giz::core

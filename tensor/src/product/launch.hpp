// Running a product by one schedule.
#pragma once

#include <memory>

#include "tensor/src/product/call.hpp"

namespace giz::tensor::product {

/// A schedule's compiled kernel. It holds no Gpu, so a device can remember it.
class Launcher {
 public:
  /// `spec` is that of the whole product, from `prepare_operands`.
  Launcher(const Gpu& gpu, const KernelSpec& spec, const Schedule& schedule);

  void launch(const Problem& problem, const Buffer& output) const;

 private:
  struct Compiled {
    Kernel kernel;
    std::shared_ptr<const ParameterList<Call>> parameters;
    int threads = 0;
    std::int64_t most_blocks = INT64_MAX;
  };

  [[nodiscard]] static Compiled compile(const Gpu& gpu, const Family& family, const KernelSpec& spec,
                                        const Tiling& tiling);
  void multiply(const Problem& problem, const Routes& routes, const Buffer& output) const;
  void split_k(const Problem& problem, const Buffer& output) const;
  void stream_k(const Problem& problem, const Buffer& output) const;
  void run(const Call& call, std::int64_t blocks) const;
  /// With workgroups for each tile and each of so many ranges of K.
  void run_tiles(Call call, std::int64_t splits) const;

  KernelSpec spec_;
  Schedule schedule_;
  Compiled main_;
};

/// What a family's kernels and tunings for a spec start with.
[[nodiscard]] std::string key_of(const Family& family, const KernelSpec& spec);

}  // namespace giz::tensor::product

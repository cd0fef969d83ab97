// Running a kernel whose parameters are declared through a ParameterList.
#pragma once

#include <memory>

#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/parameter_list.hpp"

namespace giz::tensor::attention {

/// `spec` is like a KernelSpec, but has `threads(target)` and `record(k, target, list)` in place of `build`.
template <class Spec, class Call>
void launch(const Gpu& gpu, const Spec& spec, std::int64_t blocks, const Call& call) {
  struct Compiled {
    Kernel kernel;
    std::shared_ptr<const ParameterList<Call>> list;
  };
  const Target& target = gpu.target();
  const Compiled compiled = remembered_for_device(gpu, spec, [&] {
    const std::string key = spec.key();
    const auto list = std::make_shared<ParameterList<Call>>();
    Builder k(key, spec.threads(target), target);
    spec.record(k, target, *list);
    return Compiled{library::compile(gpu, key, [&] { return k.finish(); }), list};
  });
  const Arguments arguments = compiled.list->arguments_for(call);
  gpu.run(compiled.kernel, blocks, spec.threads(target), arguments.buffers, arguments.scalars);
}

}  // namespace giz::tensor::attention

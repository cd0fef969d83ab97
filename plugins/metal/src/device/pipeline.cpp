#include "plugins/metal/src/device/pipeline.hpp"

#include "plugins/metal/src/kernel_abi.hpp"

namespace giz::metal {
namespace {

/// Fast math is the default. macOS 15 deprecates its one switch and brings two, so each is sent where it is understood.
Ref<mtl::CompileOptions> strict_options(const Runtime& objc) {
  Ref<mtl::CompileOptions> options = objc.new_compile_options();
  objc.set_language(options.get(), mtl::Language::version_3_0);  // The default follows the program's SDK.
  const auto offer = [&](const auto& setter, auto value) {
    if (objc.responds_to(options.get(), setter.selector)) setter(options.get(), value);
  };
  offer(objc.set_fast_math, false);
  offer(objc.set_math_mode, mtl::MathMode::safe);
  offer(objc.set_math_functions, mtl::MathFunctions::precise);
  return options;
}

}  // namespace

Ref<mtl::Pipeline> compile_pipeline(const Runtime& objc, mtl::Device* device, const char* source, const char* entry,
                                    int threads) {
  // Warnings come as an error too, so only the result tells a failure.
  mtl::Error* log = nullptr;
  const Ref<mtl::Library> library =
      objc.adopt(objc.new_library(device, objc.new_string(source).get(), strict_options(objc).get(), &log));
  if (!library) throw objc.failure(FailureKind::compile, objc.new_library.name, log);

  const Ref<mtl::Function> function = objc.adopt(objc.new_function(library.get(), objc.new_string(entry).get()));
  if (!function) throw_failed(FailureKind::compile, "Metal finds no kernel {} in the source.", entry);

  log = nullptr;
  Ref<mtl::Pipeline> pipeline = objc.adopt(objc.new_pipeline(device, function.get(), &log));
  if (!pipeline) throw objc.failure(FailureKind::compile, objc.new_pipeline.name, log);

  if (const mtl::Unsigned most = objc.max_threads(pipeline.get()); most < static_cast<mtl::Unsigned>(threads))
    throw_failed(FailureKind::compile,
                 "it has {} threads, but Metal's {} is {} for it. Use fewer threads or registers.", threads,
                 objc.max_threads.name, most);
  if (const mtl::Unsigned width = objc.execution_width(pipeline.get()); width != subgroup_size)
    throw_failed(FailureKind::compile, "it counts on subgroups of {} threads, but Metal's {} is {} for it.",
                 subgroup_size, objc.execution_width.name, width);
  return pipeline;
}

}  // namespace giz::metal

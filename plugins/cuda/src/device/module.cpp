#include "plugins/cuda/src/device/module.hpp"

#include <algorithm>
#include <iterator>

namespace giz::cuda {
namespace {

/// ".version 8.0", as the text has it.
std::string_view version_directive(std::string_view ptx) {
  const std::string_view keyword = ".version";
  const std::string_view from = ptx.substr(std::min(ptx.find(keyword), ptx.size()));
  return from.substr(0, from.find_first_not_of(" \t.0123456789", keyword.size()));
}

Owned<cu::Module> load_with_log(DeviceContext& context, plugin::Bytes ptx) {
  char errors[3000] = {}, notes[3000] = {};
  cu::JitOption options[] = {cu::JitOption::error_log, cu::JitOption::error_log_bytes, cu::JitOption::info_log,
                             cu::JitOption::info_log_bytes};
  // A number stands in the pointer's place.
  void* values[] = {errors, reinterpret_cast<void*>(sizeof errors - 1), notes,
                    reinterpret_cast<void*>(sizeof notes - 1)};
  const Driver& driver = context.driver();
  try {
    Owned<cu::Module> module = make_owned(context, driver.module_load, driver.module_unload, ptx.data,
                                          static_cast<unsigned>(std::size(options)), options, values);
    if (notes[0] != '\0') context.log(plugin::LogLevel::debug, notes);
    return module;
  } catch (const Failed& failed) {
    if (failed.kind != FailureKind::compile) throw;
    std::string message = failed.what();
    if (failed.code == static_cast<int>(cu::Result::unsupported_ptx_version))
      append_formatted(message, " The code has `{}`, and the driver is for CUDA {}.", version_directive(ptx.view()),
                       version_text(driver.version));
    if (errors[0] != '\0') append_formatted(message, "\n{}", static_cast<const char*>(errors));
    throw Failed(failed.kind, message, failed.call, failed.code);
  }
}

}  // namespace

CudaModule::CudaModule(DeviceContext& context, plugin::Bytes ptx) {
  // The driver takes no length, so damaged machine code could make it read past the end.
  if (ptx.size == 0 || ptx.view().find('\0') != std::string_view::npos)
    throw_failed(FailureKind::compile, "the kernel's code is empty or is not PTX text.");

  if (load_as_library(context, ptx)) return;
  module_ = load_with_log(context, ptx);
  handle_ = module_.get();
}

bool CudaModule::load_as_library(DeviceContext& context, plugin::Bytes ptx) {
  const Driver& driver = context.driver();
  if (!driver.library_load) return false;
  try {
    Owned<cu::Library> library = make_owned(context, driver.library_load, driver.library_unload, ptx.data, nullptr,
                                            nullptr, 0U, nullptr, nullptr, 0U);
    const streams::BesideCaptures<DeviceContext> beside(context);
    context.check(driver.library_get_module, &handle_, library.get());
    library_ = std::move(library);
    return true;
  } catch (const Failed& failed) {
    if (failed.kind != FailureKind::compile) throw;
    return false;
  }
}

}  // namespace giz::cuda

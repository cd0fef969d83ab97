#include "plugins/hip/src/compiler/compiler.hpp"

#include <vector>

#include "codegen/src/support/path_named.hpp"
#include "plugins/common/src/fork.hpp"
#include "plugins/common/src/hash.hpp"
#include "plugins/common/src/settings.hpp"
#include "plugins/hip/src/compiler/code_object.hpp"
#include "plugins/hip/src/driver/driver.hpp"
#include "plugins/hip/src/driver/rocm.hpp"
#include "plugins/hip/src/print/printer.hpp"

namespace giz::hip {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

}  // namespace

std::string find_comgr(const std::string& choice, const std::string& runtime_path) {
  if (!choice.empty()) {
    if (const fs::path file = path_named(choice); file.has_parent_path() && is_file(file))
      return fs::absolute(file).string();
    const VendorLibrary chosen({choice});
    if (!chosen) refuse_named_library("hip.compiler_library", chosen.failure());
    return chosen.path();
  }

  const std::vector<std::string> names = comgr_names();
  // The runtime loads its own as it starts, and may not take the code objects of a later one.
  for (const std::string& name : names)
    if (is_library_loaded(name)) return VendorLibrary({name}).path();
  std::vector<fs::path> folders = rocm_folders();
  if (!runtime_path.empty()) folders.insert(folders.begin(), fs::absolute(path_named(runtime_path)).parent_path());
  for (const fs::path& folder : folders)
    for (const std::string& name : names)
      if (is_file(folder / name)) return (folder / name).string();
  const VendorLibrary elsewhere(names);
  if (elsewhere) return elsewhere.path();
  throw_failed(FailureKind::unavailable,
               "AMD's compiler library, comgr, is neither {} nor elsewhere ({}). Install it, or name it in "
               "GIZLANG_HIP_COMPILER_LIBRARY.",
               runtime_path.empty() ? "in ROCm's folders" : "beside " + runtime_path, elsewhere.failure());
}

HipCompiler::HipCompiler(std::string comgr_file, Architecture architecture, std::string target)
    : file_(std::move(comgr_file)), architecture_(std::move(architecture)), target_(std::move(target)) {
  if (is_library_loaded(file_)) comgr().require_target(target_);
}

// The file stands for comgr's version, which only loading it would tell.
std::string HipCompiler::identity() const {
  const fs::path file = fs::canonical(path_named(file_));
  const std::string facts =
      formatted("{} {} {}", file.string(), fs::file_size(file), fs::last_write_time(file).time_since_epoch().count());
  return formatted("{}, comgr {:016x}", target_, hash_of(facts));
}

const Comgr& HipCompiler::comgr() {
  // Another thread may have held comgr's locks, or ours, when the parent forked.
  if (in_forked_child()) throw Driver::fork_failure(FailureKind::usage);
  const std::lock_guard lock(loading_);
  if (!comgr_) comgr_.emplace(file_);
  return *comgr_;
}

std::string HipCompiler::code_object_of(std::string_view source) {
  if (is_code_object(source)) return std::string(source);
  if (!was_printed_for(source, architecture_))
    throw_failed(FailureKind::compile,
                 "on hip a raw kernel is a whole code object, since comgr ends the process on some faults in LLVM "
                 "IR. Make one with `hipcc --genco --no-gpu-bundle-output --offload-arch={}`.",
                 architecture_.name);
  return comgr().compile(source, target_);
}

Status HipCompiler::compile(plugin::Bytes source, plugin::Sink& image) noexcept {
  return as_status([&] {
    const std::string object = code_object_of(source.view());
    image.append(object.data(), object.size());
  });
}

}  // namespace giz::hip

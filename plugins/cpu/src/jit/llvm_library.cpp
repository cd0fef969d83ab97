// Finding and loading libLLVM.
#include "plugins/cpu/src/jit/llvm_library.hpp"

#include <mutex>

#include "codegen/src/support/fail.hpp"
#include "plugins/common/src/llvm_clash.hpp"
#include "plugins/cpu/src/host/llvm_files.hpp"

namespace giz::cpu {
namespace {

constexpr int oldest_major = 15, newest_tried_major = 23, newest_sought_major = 30;

// Versions that the printer's text is known to suit come before later ones.
std::vector<int> majors_by_preference() {
  std::vector<int> majors;
  for (int major = newest_tried_major; major >= oldest_major; --major) majors.push_back(major);
  for (int major = newest_tried_major + 1; major <= newest_sought_major; ++major) majors.push_back(major);
  return majors;
}

std::optional<LlvmLibrary> try_to_load(const std::string& file) {
  try {
    return LlvmLibrary(file);
  } catch (const GpuError&) {
    return std::nullopt;  // It is missing, is too old or clashes with another, and the search goes on.
  }
}

}  // namespace

template <class Function>
Function* LlvmLibrary::symbol(const char* name) const {
  return reinterpret_cast<Function*>(find_symbol(handle_, name));
}

LlvmLibrary::LlvmLibrary(const std::string& file) {
  std::string failure;
  handle_ = load_library(file, failure);
  if (handle_ == nullptr) throw_unavailable("{}", failure);
  const auto require = [&]<class Function>(Function*& function, const char* name) {
    function = symbol<Function>(name);
    if (function == nullptr) throw_unavailable("{} is no libLLVM {} or later: it lacks {}", file, oldest_major, name);
  };
  void (*new_in_15)() = nullptr;
  require(new_in_15, "LLVMPointerTypeInContext");
#define GIZ_LLVM_BIND(member, name, ...) require(member, "LLVM" #name);
  GIZ_LLVM_CALLS(GIZ_LLVM_BIND)
#undef GIZ_LLVM_BIND
  install_allocation_handler =
      symbol<void(llvm::AllocationHandler*, void*)>("_ZN4llvm31install_bad_alloc_error_handlerEPFvPvPKcbES0_");
  remove_allocation_handler = symbol<void()>("_ZN4llvm30remove_bad_alloc_error_handlerEv");

  unsigned major = 0, minor = 0, patch = 0;
  const auto get_version = symbol<void(unsigned*, unsigned*, unsigned*)>("LLVMGetVersion");  // New in 16.
  if (get_version != nullptr) get_version(&major, &minor, &patch);
  version_ = get_version != nullptr ? formatted("{}.{}.{}", major, minor, patch) : "15";
  path_ = library_holding(reinterpret_cast<void*>(parse)).value_or(file);
  if (const std::optional<std::string> clash = llvm_clash(path_)) throw_unavailable("{}", *clash);
}

std::vector<std::string> LlvmLibrary::candidates() { return llvm_files(majors_by_preference()); }

// A second libLLVM in one process costs memory and time, and some builds break each other.
std::optional<LlvmLibrary> LlvmLibrary::find() {
  const std::vector<std::string> files = candidates();
  for (const bool only_loaded : {true, false}) {
    for (const std::string& file : files) {
      if (only_loaded && !is_library_loaded(file)) continue;
      if (std::optional<LlvmLibrary> library = try_to_load(file)) return library;
    }
  }
  return std::nullopt;
}

void LlvmLibrary::initialise(InstructionSet instruction_set) const {
  static std::mutex registering;
  const std::lock_guard lock(registering);
  const std::string_view generator = instruction_set == InstructionSet::x86 ? "X86" : "AArch64";
  for (const char* const part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"}) {
    const auto initialise_part = symbol<void()>(formatted("LLVMInitialize{}{}", generator, part).c_str());
    if (initialise_part == nullptr) throw_unavailable("{} was built without LLVM's {} target", path_, generator);
    initialise_part();
  }
}

std::string LlvmLibrary::take(char* message) const {
  const llvm::Owned<char> text(message, dispose_message);
  return text ? text.get() : "";
}

std::string LlvmLibrary::take(llvm::Error* error) const {
  if (error == nullptr) return "";
  const llvm::Owned<char> text(error_message(error), dispose_error_message);
  return text.get();
}

}  // namespace giz::cpu

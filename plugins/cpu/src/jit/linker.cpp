// Putting object files into this process, with LLVM's JIT linker.
#include "plugins/cpu/src/jit/linker.hpp"

#include <cmath>
#include <cstring>
#include <iterator>

#include "codegen/src/support/fail.hpp"

namespace giz::cpu {

Linker::Linker(const LlvmLibrary& library) : llvm_(library) {
  // The default layer varies with the version, and LLVM 17's starts only if libLLVM's symbols are global.
  llvm::JitBuilder* const builder = llvm_.create_jit_builder();
  auto create_layer = llvm_.create_linking_layer;
  const auto make_layer = [](void* create, llvm::Execution* execution, const char*) {
    return (*static_cast<decltype(create_layer)*>(create))(execution);
  };
  llvm_.set_linking_layer(builder, make_layer, static_cast<void*>(&create_layer));
  if (llvm::Error* const error = llvm_.create_jit(&jit_, builder))
    throw_unavailable("the JIT of {} does not start: {}", llvm_.path(), llvm_.take(error));
  define_library_functions();
}

Linker::~Linker() { static_cast<void>(llvm_.take(llvm_.dispose_jit(jit_))); }

void Linker::check(llvm::Error* error) const {
  if (error != nullptr) throw_error(GpuError::Kind::compile, "LLVM could not link the kernel: {}", llvm_.take(error));
}

// What LLVM calls where the processor has no instruction. All of them are exact, so every C library gives the same.
void Linker::define_library_functions() {
  const auto symbol = [&](const char* name, auto* function) {
    return llvm::AbsoluteSymbol{llvm_.intern(jit_, name), reinterpret_cast<std::uint64_t>(function)};
  };
  llvm::AbsoluteSymbol symbols[] = {
      symbol("memcpy", &std::memcpy), symbol("memmove", &std::memmove),    symbol("memset", &std::memset),
      symbol("fmaf", &::fmaf),        symbol("floorf", &::floorf),         symbol("ceilf", &::ceilf),
      symbol("truncf", &::truncf),    symbol("roundevenf", &::nearbyintf),  // Kernels always round to nearest even.
  };
  check(llvm_.define(llvm_.main_dylib(jit_), llvm_.absolute_symbols(symbols, std::size(symbols))));
}

std::uint64_t Linker::address_of(const std::string& symbol) const {
  std::uint64_t address = 0;
  check(llvm_.look_up(jit_, &address, symbol.c_str()));
  return address;
}

// If removing fails, the code merely stays in memory.
void Linker::remove(llvm::Tracker* tracker) const {
  static_cast<void>(llvm_.take(llvm_.remove_tracked(tracker)));
  llvm_.release_tracker(tracker);
}

LinkedKernel Linker::link(const KernelSymbols& symbols, std::string_view object) {
  const std::lock_guard lock(mutex_);
  Linked& linked = linked_[symbols.entry];
  if (linked.users == 0) {
    linked.tracker = llvm_.create_tracker(llvm_.main_dylib(jit_));
    try {
      check(llvm_.add_object(jit_, linked.tracker, llvm_.copy_to_buffer(object.data(), object.size(), "kernel")));
      linked.kernel.entry = reinterpret_cast<KernelEntry*>(address_of(symbols.entry));
      linked.kernel.frame_bytes = *reinterpret_cast<const std::int64_t*>(address_of(symbols.frame_bytes));
    } catch (...) {
      remove(linked.tracker);
      linked_.erase(symbols.entry);
      throw;
    }
  }
  ++linked.users;
  return linked.kernel;
}

void Linker::unlink(const KernelSymbols& symbols) {
  const std::lock_guard lock(mutex_);
  const auto linked = linked_.find(symbols.entry);
  if (--linked->second.users != 0) return;
  remove(linked->second.tracker);
  linked_.erase(linked);
}

}  // namespace giz::cpu

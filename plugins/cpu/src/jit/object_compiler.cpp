// Turning LLVM IR into an object file.
#include "plugins/cpu/src/jit/object_compiler.hpp"

#include <new>
#include <utility>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/float_mode.hpp"
#include "codegen/src/support/system.hpp"
#include "plugins/cpu/src/jit/contain.hpp"

namespace giz::cpu {
namespace {

// The printer's code is vectorised already, so all that is left is to put variables in registers, share what repeats,
// and move what is constant out of loops. instcombine is left out: from LLVM 18 on it aborts unless given an option
// that earlier versions reject.
constexpr char passes[] =
    "function(sroa,early-cse,simplifycfg,loop-mssa(loop-rotate,licm),early-cse<memssa>,simplifycfg,adce)";

[[noreturn]] void throw_compile(std::string_view step, const std::string& log) {
  throw_error(GpuError::Kind::compile, "LLVM could not {} the kernel: {}", step, log);
}

// Kernels call and are called alike on Linux and macOS, so both get the same objects. Windows passes arguments in other
// registers, and has a large frame touch its stack page by page.
const char* triple_of(const Processor& processor) {
  if (processor.instruction_set == InstructionSet::arm) return "aarch64-unknown-linux-gnu";
  return on_windows ? "x86_64-pc-windows-elf" : "x86_64-unknown-linux-gnu";
}

// macOS and Windows keep Arm's x18 for themselves.
std::string features_of(const Processor& processor) {
  if (processor.instruction_set == InstructionSet::x86) return processor.features;
  return processor.features + (processor.features.empty() ? "" : ",") + "+reserve-x18";
}

}  // namespace

/// LLVM's objects for one kernel.
struct ObjectCompiler::Compilation {
  const LlvmLibrary& library;
  Machine machine = {nullptr, library.dispose_machine};
  llvm::Owned<llvm::Context> context = {nullptr, library.dispose_context};
  llvm::Module* module = nullptr;  // The context owns it.
  llvm::Owned<llvm::Buffer> object = {nullptr, library.dispose_buffer};
  std::string first_error = {};

  // With no handler, LLVM prints each diagnostic, and exits after an error.
  static void note(llvm::Diagnostic* diagnostic, void* compilation) {
    auto& self = *static_cast<Compilation*>(compilation);
    if (self.library.severity_of(diagnostic) == llvm::Severity::error && self.first_error.empty())
      self.first_error = self.library.take(self.library.description_of(diagnostic));
  }

  void abandon() {
    static_cast<void>(machine.release());  // NOLINT(bugprone-unused-return-value)
    static_cast<void>(context.release());  // NOLINT(bugprone-unused-return-value)
  }
};

Processor Processor::any_of(const Architecture& architecture) {
  return {architecture.instruction_set, std::string(architecture.llvm_processor),
          std::string(architecture.llvm_features)};
}

Processor Processor::of_host(const LlvmLibrary& library, const Architecture& architecture) {
  Processor processor = any_of(architecture);
  if (&architecture == &find_architecture("")) {
    processor.name = library.take(library.host_processor());
    // On Arm, LLVM's list lacks the architecture's own.
    const std::string found = library.take(library.host_features());
    processor.features = found + (found.empty() || processor.features.empty() ? "" : ",") + processor.features;
  }
  return processor;
}

ObjectCompiler::ObjectCompiler(const LlvmLibrary& library, Processor processor)
    : llvm_(library), processor_(std::move(processor)) {
  llvm_.initialise(processor_.instruction_set);
  char* message = nullptr;
  if (llvm_.find_target(triple_of(processor_), &target_, &message) != 0)
    throw_unavailable("{} cannot compile for {}: {}", llvm_.path(), triple_of(processor_), llvm_.take(message));
}

ObjectCompiler::Machine ObjectCompiler::take_machine() {
  const std::lock_guard lock(mutex_);
  if (idle_machines_.empty())
    return {
        llvm_.create_machine(target_, triple_of(processor_), processor_.name.c_str(), features_of(processor_).c_str(),
                             llvm::Optimisation::usual, llvm::Relocation::position_independent, llvm::CodeModel::small),
        llvm_.dispose_machine};
  Machine machine = std::move(idle_machines_.back());
  idle_machines_.pop_back();
  return machine;
}

void ObjectCompiler::parse(Compilation& compilation, std::string_view source) const {
  compilation.context.reset(llvm_.create_context());
  llvm_.on_diagnostic(compilation.context.get(), Compilation::note, &compilation);
  llvm::Buffer* const text = llvm_.copy_to_buffer(source.data(), source.size(), "kernel");
  if (text == nullptr) throw std::bad_alloc();
  char* message = nullptr;
  if (llvm_.parse(compilation.context.get(), text, &compilation.module, &message) != 0)
    throw_compile("parse", llvm_.take(message));
  // LLVM's passes crash on a module that is not valid.
  const bool is_broken = llvm_.verify(compilation.module, llvm::OnFailure::return_status, &message) != 0;
  const std::string log = llvm_.take(message);
  if (is_broken) throw_compile("verify", log);
}

void ObjectCompiler::optimise(Compilation& compilation) const {
  const llvm::Owned<llvm::DataLayout> layout(llvm_.create_layout(compilation.machine.get()), llvm_.dispose_layout);
  llvm_.set_triple(compilation.module, triple_of(processor_));
  llvm_.set_layout(compilation.module, layout.get());
  const llvm::Owned<llvm::PassOptions> options(llvm_.create_pass_options(), llvm_.dispose_pass_options);
  if (llvm::Error* const error = llvm_.run_passes(compilation.module, passes, compilation.machine.get(), options.get()))
    throw_compile("optimise", llvm_.take(error));
}

void ObjectCompiler::generate_code(Compilation& compilation) const {
  llvm::Buffer* object = nullptr;
  char* message = nullptr;
  const bool has_failed =
      llvm_.emit(compilation.machine.get(), compilation.module, llvm::FileType::object, &message, &object) != 0;
  compilation.object.reset(object);
  if (has_failed) throw_compile("generate code for", llvm_.take(message));
  if (!compilation.first_error.empty()) throw_compile("generate code for", compilation.first_error);
  if (object == nullptr) throw std::bad_alloc();
}

std::string ObjectCompiler::compile(std::string_view source) {
  Compilation compilation = {llvm_};
  const auto work = [&] {
    const DefaultFloatMode float_mode;  // LLVM folds some constants, such as square roots, with the host's own.
    compilation.machine = take_machine();
    parse(compilation, source);
    optimise(compilation);
    generate_code(compilation);
    llvm_.dispose_context(compilation.context.release());  // It allocates, and `reset` lets no exception out.
  };
  run_contained(llvm_, work, [&] { compilation.abandon(); });

  const std::lock_guard lock(mutex_);
  idle_machines_.push_back(std::move(compilation.machine));
  return {llvm_.buffer_start(compilation.object.get()), llvm_.buffer_size(compilation.object.get())};
}

}  // namespace giz::cpu

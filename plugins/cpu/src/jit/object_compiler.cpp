// Turning LLVM IR into an object file.
#include "plugins/cpu/src/jit/object_compiler.hpp"

#include <utility>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/float_mode.hpp"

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

}  // namespace

Processor Processor::of_host(const LlvmLibrary& library, const Architecture& architecture) {
  Processor processor = {architecture.instruction_set, library.take(library.default_triple()),
                         std::string(architecture.llvm_processor), ""};
  if (&architecture == &find_architecture("")) {
    processor.name = library.take(library.host_processor());
    processor.features = library.take(library.host_features());
  }
  return processor;
}

ObjectCompiler::ObjectCompiler(const LlvmLibrary& library, Processor processor)
    : llvm_(library), processor_(std::move(processor)) {
  llvm_.initialise(processor_.instruction_set);
  char* message = nullptr;
  if (llvm_.find_target(processor_.triple.c_str(), &target_, &message) != 0)
    throw_unavailable("{} cannot compile for {}: {}", llvm_.path(), processor_.triple, llvm_.take(message));
}

ObjectCompiler::Machine ObjectCompiler::take_machine() {
  const std::lock_guard lock(mutex_);
  if (idle_machines_.empty())
    return {
        llvm_.create_machine(target_, processor_.triple.c_str(), processor_.name.c_str(), processor_.features.c_str(),
                             llvm::Optimisation::usual, llvm::Relocation::position_independent, llvm::CodeModel::small),
        llvm_.dispose_machine};
  Machine machine = std::move(idle_machines_.back());
  idle_machines_.pop_back();
  return machine;
}

// The context owns the module.
llvm::Module* ObjectCompiler::parse(llvm::Context* context, std::string_view source) const {
  llvm::Module* module = nullptr;
  char* message = nullptr;
  if (llvm_.parse(context, llvm_.copy_to_buffer(source.data(), source.size(), "kernel"), &module, &message) != 0)
    throw_compile("parse", llvm_.take(message));
  // LLVM's passes abort on a module that is not valid.
  const bool is_broken = llvm_.verify(module, llvm::OnFailure::return_status, &message) != 0;
  const std::string log = llvm_.take(message);
  if (is_broken) throw_compile("verify", log);
  return module;
}

void ObjectCompiler::optimise(llvm::Module* module, llvm::Machine* machine) const {
  const llvm::Owned<llvm::DataLayout> layout(llvm_.create_layout(machine), llvm_.dispose_layout);
  llvm_.set_triple(module, processor_.triple.c_str());
  llvm_.set_layout(module, layout.get());
  const llvm::Owned<llvm::PassOptions> options(llvm_.create_pass_options(), llvm_.dispose_pass_options);
  if (llvm::Error* const error = llvm_.run_passes(module, passes, machine, options.get()))
    throw_compile("optimise", llvm_.take(error));
}

std::string ObjectCompiler::compile(std::string_view source) {
  const DefaultFloatMode float_mode;  // LLVM folds some constants, such as square roots, with the host's own.
  Machine machine = take_machine();
  const llvm::Owned<llvm::Context> context(llvm_.create_context(), llvm_.dispose_context);
  llvm::Module* const module = parse(context.get(), source);
  optimise(module, machine.get());

  llvm::Buffer* emitted = nullptr;
  char* message = nullptr;
  if (llvm_.emit(machine.get(), module, llvm::FileType::object, &message, &emitted) != 0)
    throw_compile("generate code for", llvm_.take(message));
  const llvm::Owned<llvm::Buffer> object(emitted, llvm_.dispose_buffer);

  const std::lock_guard lock(mutex_);
  idle_machines_.push_back(std::move(machine));
  return {llvm_.buffer_start(emitted), llvm_.buffer_size(emitted)};
}

}  // namespace giz::cpu

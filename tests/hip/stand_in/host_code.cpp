// Turning a kernel's LLVM IR for an AMD chip into code for this processor.
//
// The instructions stay as they are. Address spaces go, each amdgcn intrinsic becomes a call of its model, and a new
// entry reads the parameters from where the code object says they lie.
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tests/hip/llvm.hpp"
#include "tests/hip/stand_in/kernel.hpp"

namespace giz::hip::stand_in {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view empty_assembly = R"(  call void asm sideeffect "", "v"()";

fs::path path_in(const char* variable) {
  const char* const value = std::getenv(variable);
  if (value == nullptr) throw std::runtime_error(formatted("{} is not set", variable));
  return value;
}

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  if (start == text.npos) return {};
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after));
}

std::string replaced(std::string_view text, std::string_view old, std::string_view fresh) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(old)) != text.npos; text.remove_prefix(at + old.size()))
    result.append(text.substr(0, at)).append(fresh);
  return result.append(text);
}

/// The items in the parentheses of a line.
std::vector<std::string> parameters_in(std::string_view line) {
  std::vector<std::string> parameters;
  std::istringstream list{std::string(between(line, "(", ")"))};
  for (std::string parameter; std::getline(list >> std::ws, parameter, ',');) parameters.push_back(parameter);
  return parameters;
}

std::string source_with(const std::string& stamp) {
  static std::set<fs::path> seen;
  static std::map<std::string, fs::path, std::less<>> by_stamp;
  for (const fs::directory_entry& file : fs::directory_iterator(path_in("GIZLANG_GPU_SOURCES"))) {
    if (file.path().extension() != ".ll" || !seen.insert(file.path()).second) continue;
    std::string start(200, ' ');
    std::ifstream(file.path()).read(start.data(), std::ssize(start));
    by_stamp[std::string(between(start, "!\"", "\""))] = file.path();
  }
  if (stamp.empty() || !by_stamp.contains(stamp)) throw std::runtime_error("its IR is not in GIZLANG_GPU_SOURCES");
  return (std::ostringstream() << std::ifstream(by_stamp[stamp]).rdbuf()).str();
}

template <class T>
std::string as_constant(T* address) {
  return formatted("inttoptr (i64 {} to ptr)", reinterpret_cast<std::uintptr_t>(address));
}

class Translation {
 public:
  Translation(const Kernel& kernel, HostCode& code) : kernel_(kernel), code_(code) {}

  [[nodiscard]] std::string run(std::string source, std::string_view attributes) {
    check_barriers(source);
    for (const char* space : {", addrspace(5)", " addrspace(5)", " addrspace(3)", " addrspace(1)"})
      source = replaced(source, space, "");
    std::istringstream lines(replaced(source, "@llvm.amdgcn.", "@"));
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('@') && line.find(" constant ") == line.npos) {
        place_in_lds(line);
      } else if (line.starts_with("declare ") && line.find("@llvm.") == line.npos) {
        define_intrinsic(line.substr(line.find(' ') + 1));
      } else if (line.starts_with("define amdgpu_kernel ")) {
        define_entry(line);
        text_ += replaced(line, "amdgpu_kernel", "internal") + '\n';
      } else if (!line.starts_with("target ") && !line.starts_with("attributes ") &&
                 !line.starts_with(empty_assembly)) {
        text_ += line + '\n';
      }
    }
    append_formatted(text_, "declare ptr @llvm.returnaddress(i32)\nattributes #0 = {{ {} }}\n", attributes);
    return lds_name_.empty() ? text_ : replaced(text_, lds_name_, as_constant(code_.workgroup_memory.data()));
  }

 private:
  /// Threads that take turns cannot show what a barrier without fences does on a GPU.
  static void check_barriers(std::string_view source) {
    constexpr std::string_view barrier = "  call void @llvm.amdgcn.s.barrier()\n";
    const std::string fenced =
        formatted("  fence syncscope(\"workgroup\") release\n{}  fence syncscope(\"workgroup\") acquire\n", barrier);
    if (replaced(source, fenced, "").find(barrier) != std::string::npos)
      throw std::runtime_error("a barrier without fences orders no access");
  }

  void place_in_lds(std::string_view global) {
    constexpr std::size_t lds_bytes = 64 << 10;
    static const std::shared_ptr<std::byte> lds = guarded_memory(lds_bytes);
    const std::size_t bytes = round_up(std::stoul(std::string(between(global, "global [", " x i8]"))), 16);
    if (!lds_name_.empty() || bytes > lds_bytes)
      throw std::runtime_error("the stand-in has one array of 64 KiB in LDS");
    lds_name_ = global.substr(0, global.find(' '));
    code_.workgroup_memory = {lds.get() + lds_bytes - bytes, bytes};
  }

  void define_intrinsic(const std::string& declaration) {
    const Intrinsic* const intrinsic = find_intrinsic(declaration, kernel_.chip);
    if (intrinsic == nullptr) throw std::runtime_error(formatted("{} has no {}", kernel_.chip, declaration));
    code_.threads_meet |= intrinsic->team != Intrinsic::Team::thread;

    std::string stores;
    std::vector<std::string> parameters = parameters_in(declaration);
    for (std::size_t at = 0; at < parameters.size(); ++at) {
      append_formatted(parameters[at], " %operand{}", at);
      append_formatted(stores, "%place{0} = getelementptr i8, ptr %call, i64 {1}\nstore {2}, ptr %place{0}\n", at,
                       offsetof(Call, operands) + at * sizeof(Register), parameters[at]);
    }
    const std::string result = declaration.substr(0, declaration.find(" @"));
    append_formatted(
        text_, R"(define internal {}({}) #0 {{
%call = alloca [{} x i8], align 64
{}%site = call ptr @llvm.returnaddress(i32 0)
call void {}(ptr {}, ptr %call, ptr %site)
{}
}}
)",
        declaration.substr(0, declaration.find('(')), joined(parameters), sizeof(Call), stores,
        as_constant(call_intrinsic), as_constant(intrinsic),
        result == "void" ? "ret void" : formatted("%result = load {0}, ptr %call\nret {0} %result", result));
  }

  void define_entry(std::string_view heading) {
    const std::vector<std::string> parameters = parameters_in(heading);
    text_ += "define void @run(ptr %arguments) #0 {\n";
    for (std::size_t at = 0; const std::string& parameter : parameters) {
      const std::size_t name = parameter.find('%');
      append_formatted(text_, "{0}.at = getelementptr i8, ptr %arguments, i64 {1}\n{0} = load {2}, ptr {0}.at\n",
                       parameter.substr(name), kernel_.parameters.at(at++).offset, parameter.substr(0, name));
    }
    append_formatted(text_, "call void @{}({})\nret void\n}}\n", kernel_.name, joined(parameters));
  }

  const Kernel& kernel_;
  HostCode& code_;
  /// LLVM's JIT loads Windows' own format of objects only if their sections happen to lie in order.
  std::string text_ = on_windows ? "target triple = \"x86_64-pc-windows-msvc-elf\"\n" : "";
  std::string lds_name_;
};

/// Never destroyed, since the program's globals may hold kernels.
const ComgrsLlvm& llvm() {
  static const ComgrsLlvm* const library = [] {
    const auto* const loaded = new ComgrsLlvm(on_windows ? "" : path_in("GIZLANG_HIP_COMPILER_LIBRARY"));
    for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"})
      loaded->call(formatted("LLVMInitializeX86{}", part).c_str());
    return loaded;
  }();
  return *library;
}

/// Without optimising, since most kernels run once.
void generate(const std::string& text, HostCode& code) {
  struct Engine;
  auto* const context = llvm().call<ComgrsLlvm::Context*>("LLVMContextCreate");
  Engine* engine = nullptr;
  char* message = nullptr;
  if (llvm().call<int>("LLVMCreateJITCompilerForModule", &engine, llvm().parse(context, text), 0U, &message) != 0)
    throw std::runtime_error(llvm().take(message));
  code.owner.reset(engine, [context](Engine* done) {
    llvm().call("LLVMDisposeExecutionEngine", done);
    llvm().call("LLVMContextDispose", context);
  });
  code.run = reinterpret_cast<decltype(code.run)>(llvm().call<std::uint64_t>("LLVMGetFunctionAddress", engine, "run"));
}

}  // namespace

HostCode compile_for_host(const Kernel& kernel) {
  try {
    static const std::string attributes =
        formatted(R"(nounwind "target-features"="{}")", llvm().take(llvm().call<char*>("LLVMGetHostCPUFeatures")));
    HostCode code;
    generate(Translation(kernel, code).run(source_with(kernel.stamp), attributes), code);
    return code;
  } catch (const std::exception& error) {
    report(formatted("{} cannot run: {}", kernel.name, error.what()));
    throw Refusal{Result::invalid_value};
  }
}

}  // namespace giz::hip::stand_in

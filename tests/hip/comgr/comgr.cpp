// A stand-in for comgr 3, where no real one is at hand. LLVM's own AMDGPU back end makes the code and its metadata.
// With no linker, an executable is the relocatable object as it is, which only the stand-in runtime takes.
#include <algorithm>
#include <memory>
#include <sstream>
#include <vector>

#include "codegen/src/support/text.hpp"
#include "plugins/hip/src/compiler/comgr_abi.hpp"
#include "tests/hip/llvm.hpp"
#include "tests/hip/sections.hpp"

namespace giz::hip::stand_in {
namespace {

using comgr::DataKind;
using comgr::Result;
using nlohmann::json;

constexpr char triple[] = "amdgcn-amd-amdhsa";
constexpr std::string_view known_chips[] = {"gfx908",  "gfx90a",  "gfx90c",  "gfx942", "gfx1030",
                                            "gfx1100", "gfx1103", "gfx1151", "gfx1201"};
/// As numbers, so that they do not follow a mistake in the plugin's.
constexpr comgr::Action generate_code{4}, link_executable{7};

struct Blob {
  DataKind kind;
  std::string name = {}, bytes = {};
};
struct Settings {
  std::string chip, features;
  bool keeps_log = false;
};

template <class Object, class Handle>
Result give(Handle* handle, Object object) {
  handle->bits = reinterpret_cast<std::uintptr_t>(new Object(std::move(object)));
  return Result::success;
}

Blob& object_of(comgr::Data data) { return *reinterpret_cast<Blob*>(data.bits); }
std::vector<Blob>& object_of(comgr::DataSet set) { return *reinterpret_cast<std::vector<Blob>*>(set.bits); }
Settings& object_of(comgr::ActionInfo info) { return *reinterpret_cast<Settings*>(info.bits); }
json& object_of(comgr::Node node) { return *reinterpret_cast<json*>(node.bits); }

template <class Handle>
Result release(Handle handle) {
  delete &object_of(handle);
  return Result::success;
}

/// With no room, it gives the size.
Result copy_out(std::string_view bytes, std::size_t* size, char* room) {
  *size = room == nullptr ? bytes.size() : bytes.copy(room, *size);
  return Result::success;
}

const ComgrsLlvm& llvm() {
  static const ComgrsLlvm* const library = [] {
    const auto* const loaded = new ComgrsLlvm({});
    for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"})
      loaded->call(formatted("LLVMInitializeAMDGPU{}", part).c_str());
    return loaded;
  }();
  return *library;
}

template <class T>
std::shared_ptr<T> owned(T* object, const char* dispose) {
  return {object, [dispose](T* done) { llvm().call(dispose, done); }};
}

std::string object_for(const std::string& source, const Settings& settings) {
  constexpr int aggressive = 3, position_independent = 2, usual_code_model = 0, object_file = 1;
  void *target = nullptr, *buffer = nullptr;
  char* message = nullptr;
  if (llvm().call<int>("LLVMGetTargetFromTriple", +triple, &target, &message) != 0)
    throw std::runtime_error(llvm().take(message));
  const auto machine =
      owned(llvm().call<void*>("LLVMCreateTargetMachine", target, +triple, settings.chip.c_str(),
                               settings.features.c_str(), aggressive, position_independent, usual_code_model),
            "LLVMDisposeTargetMachine");
  const auto context = owned(llvm().call<ComgrsLlvm::Context*>("LLVMContextCreate"), "LLVMContextDispose");
  const auto layout = owned(llvm().call<void*>("LLVMCreateTargetDataLayout", machine.get()), "LLVMDisposeTargetData");
  const auto options = owned(llvm().call<void*>("LLVMCreatePassBuilderOptions"), "LLVMDisposePassBuilderOptions");
  ComgrsLlvm::Module* const module = llvm().parse(context.get(), source);
  llvm().call("LLVMSetModuleDataLayout", module, layout.get());
  llvm().call("LLVMPassBuilderOptionsSetLoopUnrolling", options.get(), 0);
  if (llvm().call<void*>("LLVMRunPasses", module, "default<O3>", machine.get(), options.get()) != nullptr)
    throw std::runtime_error("LLVM has no such passes");
  if (llvm().call<int>("LLVMTargetMachineEmitToMemoryBuffer", machine.get(), module, object_file, &message, &buffer) !=
      0)
    throw std::runtime_error(llvm().take(message));
  const auto object = owned(buffer, "LLVMDisposeMemoryBuffer");
  return {llvm().call<const char*>("LLVMGetBufferStart", buffer),
          llvm().call<std::size_t>("LLVMGetBufferSize", buffer)};
}

Blob result_of(comgr::Action action, const Settings& settings, const std::vector<Blob>& inputs) {
  if (inputs.size() != 1 || settings.chip.empty())
    throw std::runtime_error("the stand-in takes one input, for one chip");
  const Blob& input = inputs.front();
  if (action == generate_code && input.kind == DataKind::llvm_ir)
    return {DataKind::relocatable, input.name + ".o", object_for(input.bytes, settings)};
  if (action == link_executable && input.kind == DataKind::relocatable)
    return {DataKind::executable, "a.so", input.bytes};
  throw std::runtime_error("the stand-in has no such action on that kind of data");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// A definition that differs from the plugin's declaration does not compile.
#define GIZ_DECLARE(name, ...) Result amd_comgr_##name(__VA_ARGS__);
GIZ_COMGR_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE

void amd_comgr_get_version(std::size_t* major, std::size_t* minor) { *major = 3, *minor = 0; }

Result amd_comgr_create_data(DataKind kind, comgr::Data* data) { return give(data, Blob{kind}); }
Result amd_comgr_create_data_set(comgr::DataSet* set) { return give(set, std::vector<Blob>()); }
Result amd_comgr_create_action_info(comgr::ActionInfo* info) { return give(info, Settings()); }
Result amd_comgr_release_data(comgr::Data data) { return release(data); }
Result amd_comgr_destroy_data_set(comgr::DataSet set) { return release(set); }
Result amd_comgr_destroy_action_info(comgr::ActionInfo info) { return release(info); }
Result amd_comgr_destroy_metadata(comgr::Node node) { return release(node); }

Result amd_comgr_set_data(comgr::Data data, std::size_t size, const char* bytes) {
  object_of(data).bytes.assign(bytes, size);
  return Result::success;
}

Result amd_comgr_set_data_name(comgr::Data data, const char* name) {
  object_of(data).name = name;
  return Result::success;
}

Result amd_comgr_get_data(comgr::Data data, std::size_t* size, char* room) {
  return copy_out(object_of(data).bytes, size, room);
}

Result amd_comgr_data_set_add(comgr::DataSet set, comgr::Data data) {
  if (object_of(data).name.empty()) return Result::invalid_argument;
  object_of(set).push_back(object_of(data));
  return Result::success;
}

/// As in "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-".
Result amd_comgr_action_info_set_isa_name(comgr::ActionInfo info, const char* name) {
  std::istringstream parts(name);
  std::string chip;
  std::getline(parts, chip, ':');
  if (std::ranges::none_of(known_chips,
                           [&](std::string_view known) { return chip == formatted("{}--{}", triple, known); }))
    return Result::invalid_argument;
  std::vector<std::string> features;
  for (std::string feature; std::getline(parts, feature, ':');)
    features.push_back(feature.back() + feature.substr(0, feature.size() - 1));
  object_of(info).chip = chip.substr(chip.rfind('-') + 1);
  object_of(info).features = joined(features, ",");
  return Result::success;
}

Result amd_comgr_action_info_set_logging(comgr::ActionInfo info, bool keeps_log) {
  object_of(info).keeps_log = keeps_log;
  return Result::success;
}

/// It takes only the options that it compiles with.
Result amd_comgr_action_info_set_option_list(comgr::ActionInfo /*info*/, const char** options, std::size_t count) {
  const auto is_known = [](std::string_view option) { return option == "-O3" || option == "-fno-unroll-loops"; };
  return std::all_of(options, options + count, is_known) ? Result::success : Result::invalid_argument;
}

Result amd_comgr_do_action(comgr::Action action, comgr::ActionInfo info, comgr::DataSet inputs,
                           comgr::DataSet outputs) {
  try {
    object_of(outputs).push_back(result_of(action, object_of(info), object_of(inputs)));
    return Result::success;
  } catch (const std::exception& error) {
    if (object_of(info).keeps_log) object_of(outputs).push_back({DataKind::log, "comgr.log", error.what()});
    return Result::error;
  }
}

Result amd_comgr_action_data_get_data(comgr::DataSet set, DataKind kind, std::size_t index, comgr::Data* data) {
  for (const Blob& blob : object_of(set))
    if (blob.kind == kind && index-- == 0) return give(data, blob);
  return Result::invalid_argument;
}

Result amd_comgr_get_data_metadata(comgr::Data data, comgr::Node* node) {
  const json metadata = metadata_of(object_of(data).bytes.c_str());
  return metadata.is_null() ? Result::invalid_argument : give(node, metadata);
}

Result amd_comgr_metadata_lookup(comgr::Node map, const char* key, comgr::Node* value) {
  return object_of(map).contains(key) ? give(value, object_of(map)[key]) : Result::error;
}

Result amd_comgr_get_metadata_list_size(comgr::Node list, std::size_t* size) {
  *size = object_of(list).size();
  return object_of(list).is_array() ? Result::success : Result::invalid_argument;
}

Result amd_comgr_index_list_metadata(comgr::Node list, std::size_t index, comgr::Node* item) {
  const json& items = object_of(list);
  return items.is_array() && index < items.size() ? give(item, items[index]) : Result::invalid_argument;
}

/// Numbers too are given as text, and the size counts a closing zero.
Result amd_comgr_get_metadata_string(comgr::Node node, std::size_t* size, char* room) {
  const json& value = object_of(node);
  if (!value.is_primitive()) return Result::invalid_argument;
  return copy_out((value.is_string() ? value.get<std::string>() : value.dump()) + '\0', size, room);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace giz::hip::stand_in

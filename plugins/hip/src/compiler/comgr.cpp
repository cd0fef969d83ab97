#include "plugins/hip/src/compiler/comgr.hpp"

#include <iterator>

#include "codegen/src/support/float_mode.hpp"
#include "codegen/src/support/system.hpp"
#include "plugins/common/src/llvm_clash.hpp"
#include "plugins/hip/src/print/printer.hpp"

namespace giz::hip {

using comgr::DataKind;

namespace {

/// Up to comgr 2.7 its LLVM, 17, has no true16 mode, and would warn of the name on standard error for each kernel.
std::string with_known_features(const Comgr& compiler, std::string source) {
  if (compiler.major_version > 2 || compiler.minor_version > 7) return source;
  if (const std::size_t at = source.rfind(without_true16); at != std::string::npos)
    source.erase(at, without_true16.size());
  return source;
}

}  // namespace

Comgr::Comgr(const std::string& file) {
  const VendorLibrary library({file});
  if (!library)
    throw_failed(FailureKind::unavailable, "AMD's compiler library, comgr, does not load ({}). Reinstall it.",
                 library.failure());
  path = library.path();
  const auto bind = [&](auto& call) {
    if (!library.bind(call))
      throw_failed(FailureKind::unavailable,
                   "{} has no {}, so it is not a whole comgr. Reinstall it, or point hip.compiler_library at it.", path,
                   call.symbol);
  };
  bind(get_version);
  get_version(&major_version, &minor_version);
  if (major_version != 2 && major_version != 3)
    throw_failed(FailureKind::unavailable, "{} is comgr {}.{}, but this plugin knows 2 and 3. Install one of those.",
                 path, major_version, minor_version);
#define GIZ_BIND(name, ...) bind(name);
  GIZ_COMGR_CALLS(GIZ_BIND)
#undef GIZ_BIND
  if (const std::optional<std::string> clash = llvm_clash(library))
    throw_failed(FailureKind::unavailable, "{}: {}", path, *clash);
}

void Comgr::fail(const char* symbol, comgr::Result result) {
  throw Failed(FailureKind::compile, formatted("{} gave status {}.", symbol, static_cast<int>(result)), symbol,
               static_cast<int>(result));
}

Comgr::Owned<comgr::Data> Comgr::make_data(DataKind kind, std::string_view bytes) const {
  Owned<comgr::Data> data = make(release_data, create_data, kind);
  check(set_data, data.get(), bytes.size(), bytes.data());
  return data;
}

Comgr::Owned<comgr::ActionInfo> Comgr::settings_for(std::string_view target) const {
  Owned<comgr::ActionInfo> settings = make(destroy_action_info, create_action_info);
  const std::string isa = formatted("amdgcn-amd-amdhsa--{}", target);
  if (action_info_set_isa_name(settings.get(), isa.c_str()) != comgr::Result::success)
    throw_failed(FailureKind::unavailable, "comgr {}.{} ({}) does not know the architecture {}. Update ROCm.",
                 major_version, minor_version, path, target);
  check(action_info_set_logging, settings.get(), true);
  return settings;
}

void Comgr::require_target(std::string_view target) const { static_cast<void>(settings_for(target)); }

Comgr::Owned<comgr::DataSet> Comgr::run(comgr::Action action, comgr::ActionInfo settings, comgr::DataSet inputs) const {
  Owned<comgr::DataSet> outputs = make(destroy_data_set, create_data_set);
  const comgr::Result result = do_action(action, settings, inputs, outputs.get());
  if (result == comgr::Result::success) return outputs;

  const auto log = try_make(release_data, action_data_get_data, outputs.get(), DataKind::log, std::size_t{0});
  std::string words = log ? bytes_of(get_data, log->get()) : "";
  if (words.empty())
    words = formatted("It left no log, as when it cannot write files under {}.", on_windows ? "TMP" : "TMPDIR");
  throw Failed(FailureKind::compile, formatted("comgr gave status {}. {}", static_cast<int>(result), words),
               do_action.symbol, static_cast<int>(result));
}

std::string Comgr::compile(std::string_view source, std::string_view target) const {
  const DefaultFloatMode float_mode;  // LLVM folds some constants with the host's own arithmetic.
  const comgr::Actions& actions = major_version == 2 ? comgr::actions_of_version_2 : comgr::actions_of_version_3;
  const Owned<comgr::ActionInfo> settings = settings_for(target);

  const Owned<comgr::Data> text = make_data(DataKind::llvm_ir, with_known_features(*this, std::string(source)));
  check(set_data_name, text.get(), "kernel.ll");
  const Owned<comgr::DataSet> inputs = make(destroy_data_set, create_data_set);
  check(data_set_add, inputs.get(), text.get());

  // A kernel's author has unrolled what should be; more of it costs registers and compile time.
  const char* options[] = {"-O3", "-fno-unroll-loops"};
  check(action_info_set_option_list, settings.get(), options, std::size(options));
  const Owned<comgr::DataSet> object = run(actions.generate_code, settings.get(), inputs.get());
  check(action_info_set_option_list, settings.get(), options, std::size_t{0});
  const Owned<comgr::DataSet> linked = run(actions.link, settings.get(), object.get());
  return bytes_of(get_data,
                  make(release_data, action_data_get_data, linked.get(), DataKind::executable, std::size_t{0}).get());
}

}  // namespace giz::hip

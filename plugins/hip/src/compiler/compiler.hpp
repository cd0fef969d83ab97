// One device's compiler.
#pragma once

#include <giz/plugin/extensions.hpp>

#include <mutex>
#include <optional>
#include <string>

#include "plugins/hip/src/architectures.hpp"
#include "plugins/hip/src/compiler/comgr.hpp"

namespace giz::hip {

/// The file of the comgr to use: the user's `choice`, or else the one that goes with any HIP runtime at `runtime_path`.
/// Throws `unavailable` if there is none. Only one that lies in none of the known folders has to be loaded to be found.
[[nodiscard]] std::string find_comgr(const std::string& choice, const std::string& runtime_path = {});

/// comgr holds a whole LLVM, which can clash with a graphics driver's, so it is loaded only once it is needed.
class HipCompiler final : public plugin::Compiler {
 public:
  /// `target` is the chip with its features. If the process has this comgr already, it is asked about that at once.
  HipCompiler(std::string comgr_file, Architecture architecture, std::string target);

  /// Takes the printer's text. A code object passes through.
  [[nodiscard]] std::string code_object_of(std::string_view source);
  Status compile(plugin::Bytes source, plugin::Sink& image) noexcept override;

  /// Differs whenever the code objects might.
  [[nodiscard]] std::string identity() const;
  [[nodiscard]] const Comgr& comgr();

 private:
  std::string file_;
  Architecture architecture_;
  std::string target_;
  std::mutex loading_;
  std::optional<Comgr> comgr_;
};

}  // namespace giz::hip

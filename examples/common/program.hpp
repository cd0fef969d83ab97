// What the programs that run a model have in common: their flags, and how they end.
#pragma once

#include <cstdint>
#include <functional>
#include <giz/gpu.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "examples/common/json.hpp"

namespace examples {

/// --model, --dtype and --device.
struct ModelChoice {
  std::string model;
  std::optional<giz::DType> dtype = {};
  giz::Options device = {};

  /// The one that was asked for, or else the model's own.
  [[nodiscard]] giz::DType dtype_for(const Json& config) const;
};

/// A flag and its variable, whose value is the default. A string or an optional may have none.
struct Flag {
  const char* name;
  std::variant<bool*, std::int64_t*, double*, std::string*, std::optional<std::int64_t>*, std::optional<double>*>
      variable;
  const char* help;
  bool required = false;
  /// For a number.
  double least = 0, most = 1 << 30;
  /// Another flag, which a required one leaves its place to.
  const char* replaced_by = "";
};

struct Program {
  const char *name, *usage;
  /// The first is the argument that needs no name.
  std::vector<Flag> flags;
  /// What to do about a lack of memory.
  const char* less_memory;
  /// What --model takes.
  const char* models = "a folder, or a name on the hub";

  /// Reads the command line and calls `work`. Gives the exit status: 2 for a wrong command line, 1 for any other error.
  [[nodiscard]] int run(int argc, char** argv, ModelChoice& choice, const std::function<void()>& work) const;
};

/// Refuses to save an array over `input`, or over any file that holds something else. An empty `file` is none.
void expect_npy_target(const std::string& file, const std::string& input);
/// For a result that is not finite.
[[noreturn]] void refuse_nan(const std::string& result, giz::DType dtype);

/// With its line's end.
[[nodiscard]] std::string line_of_ids(giz::List<std::int32_t> ids);
/// An error if standard output cannot be written.
void flush_output();
/// `start` is from Gpu::now.
[[nodiscard]] double seconds_since(const giz::Gpu& gpu, std::int64_t start);

}  // namespace examples

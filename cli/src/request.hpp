// What a command line asks for.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conformance/src/harness/trial.hpp"

namespace giz::cli {

/// Help, or the version.
struct TextRequest {
  std::string text;
};

struct DevicesRequest {};

/// `check`, and at Level::bench `bench`.
struct CasesRequest {
  std::optional<std::string> device;
  conformance::Level level = conformance::Level::quick;
  std::vector<std::string> filters;
  bool list = false, verbose = false;
};

struct EmitRequest {
  std::string target, filter;
  /// With neither, the kernels are listed.
  std::optional<std::string> name;
  std::optional<std::filesystem::path> folder;
};

struct CacheRequest {
  bool clear = false;
};

enum class Format { text, json };

struct Request {
  std::variant<TextRequest, DevicesRequest, CasesRequest, EmitRequest, CacheRequest> what;
  Format format = Format::text;
};

/// Takes the words after the program's name, and throws a usage error for wrong ones.
[[nodiscard]] Request parse_request(const std::vector<std::string>& words);

}  // namespace giz::cli

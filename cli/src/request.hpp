// What a command line asks for.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conformance/src/harness/trial.hpp"

namespace giz::cli {

struct HelpRequest {
  std::string text;
};

struct VersionRequest {
  std::string version;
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
  std::string target;
  std::vector<std::string> filters;
  /// With neither, the kernels are listed.
  std::optional<std::string> name;
  std::optional<std::filesystem::path> folder;
};

struct CacheRequest {
  bool clear = false;
};

struct BundleRequest {
  std::filesystem::path file;
  std::vector<std::string> targets;
  std::vector<int> cores;
  /// What goes in: other bundles, the library's kernels, and those of a program.
  std::vector<std::filesystem::path> added;
  std::vector<DType> dtypes;
  std::vector<std::string> command;
  bool dry = false;
};

struct ReportRequest {
  std::filesystem::path file;
  std::optional<std::string> device;
  conformance::Level level = conformance::Level::quick;
  std::vector<std::string> filters;
  bool benchmarks = true;
};

enum class Format { text, json };

struct Request {
  std::variant<HelpRequest, VersionRequest, DevicesRequest, CasesRequest, EmitRequest, CacheRequest, BundleRequest,
               ReportRequest>
      what;
  Format format = Format::text;
};

/// Takes the words after the program's name, and throws a usage error for wrong ones.
[[nodiscard]] Request parse_request(std::vector<std::string> words);

}  // namespace giz::cli

// A vendor's shared library, found at run time.
#pragma once

#include <giz/list.hpp>

#include <memory>
#include <optional>
#include <string>

namespace giz {

/// One function of such a library, with its name for errors. It is empty where the library lacks it.
template <class Result, class... Parameters>
struct VendorCall {
  const char* symbol;
  Result (*function)(Parameters...) = nullptr;

  Result operator()(Parameters... arguments) const { return function(arguments...); }
  explicit operator bool() const { return function != nullptr; }
};

/// Loads one for good; a bare name is left to the system's loader, which never looks in the working directory. Null,
/// with the loader's words in `failure`, if it does not load.
[[nodiscard]] void* load_library(const std::string& file, std::string& failure);
/// Whether the process has it already.
[[nodiscard]] bool is_library_loaded(const std::string& file);
/// Null if it has none of that name.
[[nodiscard]] void* find_symbol(void* library, const char* name);
/// The file that holds this code, if the system says.
[[nodiscard]] std::optional<std::string> library_holding(const void* code);

/// Its code stays in the process for good, since drivers leave threads and exit handlers behind.
class VendorLibrary {
 public:
  /// Loads the first candidate that loads; a bare name is left to the system's loader. If none does, the result is
  /// empty and `failure()` has the loader's words on the first.
  explicit VendorLibrary(List<std::string> candidates);
  ~VendorLibrary();

  explicit operator bool() const { return loaded_ != nullptr; }
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] std::string path() const;

  /// False if the library has no such symbol.
  template <class Result, class... Parameters>
  [[nodiscard]] bool bind(VendorCall<Result, Parameters...>& call) const {
    call.function = reinterpret_cast<Result (*)(Parameters...)>(find(call.symbol));
    return static_cast<bool>(call);
  }

 private:
  using AnyFunction = void (*)();
  struct Loaded;
  [[nodiscard]] AnyFunction find(const char* symbol) const;

  std::unique_ptr<Loaded> loaded_;
  std::string failure_;
};

}  // namespace giz

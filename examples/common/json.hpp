// A model's JSON files, with errors that name the file and the entry.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace giz {
class Gguf;
}

namespace examples {

/// An entry of a file. One that is missing or null tests false, and reading it is an error unless there is a `usual`.
class Json {
 public:
  explicit Json(const std::filesystem::path& file);
  /// `source` names the text in errors.
  Json(const std::string& source, std::string_view text);
  /// Its metadata, as one object whose keys have the dots in them.
  Json(const std::string& source, const giz::Gguf& file);

  explicit operator bool() const;
  [[nodiscard]] Json operator[](const std::string& key) const;
  /// Also if that entry is null.
  [[nodiscard]] bool contains(const std::string& key) const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_text() const;
  [[nodiscard]] std::vector<Json> items() const;
  [[nodiscard]] std::vector<std::pair<std::string, Json>> members() const;

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] bool flag(bool usual) const;
  /// From 0, and `size` from 1, to 2^24.
  [[nodiscard]] std::int32_t id() const;
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t size(std::int64_t usual) const { return *this ? size() : usual; }
  [[nodiscard]] double number(double usual) const;
  [[nodiscard]] float positive() const;
  [[nodiscard]] float positive(float usual) const { return *this ? positive() : usual; }

  /// Its text, which is one of `known`. A missing one is the first.
  [[nodiscard]] std::string_view one_of(std::initializer_list<std::string_view> known) const;
  void expect(std::string_view known) const { static_cast<void>(one_of({known})); }
  /// Whether it is anything but missing, null, false, 0 or empty.
  [[nodiscard]] bool is_set() const;
  /// For a feature that we lack.
  void expect_unset() const;
  [[noreturn]] void refuse_as_lacking() const;
  /// Says that it is not `wanted`.
  [[noreturn]] void refuse_as_damaged(std::string_view wanted) const;

 private:
  struct File;

  Json(const Json& parent, const nlohmann::json& value, std::string name);
  [[nodiscard]] std::int32_t integer_from(int least) const;
  [[nodiscard]] std::string description() const;

  std::shared_ptr<const File> file_;
  const nlohmann::json* value_ = nullptr;
  std::string name_;
  int depth_ = 0;
};

/// As a JSON string. Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string quoted_as_json(const std::string& text);

}  // namespace examples

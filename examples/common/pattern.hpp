// Regular expressions over UTF-8.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace examples {

/// In Perl's syntax, with Unicode's classes.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  [[nodiscard]] bool matches(std::string_view text) const;
  /// Visits the matches in valid UTF-8 and what lies between them, in order. No piece is empty.
  void split(std::string_view text, const std::function<void(std::string_view piece, bool is_match)>& visit) const;

 private:
  struct Code;
  std::shared_ptr<const Code> code_;
};

}  // namespace examples

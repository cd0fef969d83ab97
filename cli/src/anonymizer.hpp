// Taking what is personal out of messages that are to leave the machine.
#pragma once

#include <string>
#include <vector>

namespace giz::cli {

class Anonymizer {
 public:
  /// Learns the names of this user and host, and the values of the environment's variables.
  Anonymizer();

  /// The text with `<path>` for each path, and `<hidden>` for each of those.
  [[nodiscard]] std::string operator()(const std::string& text) const;

 private:
  /// The longest first.
  std::vector<std::string> secrets_;
};

}  // namespace giz::cli

#include "examples/common/hub/snapshot.hpp"
#include "examples/common/pattern.hpp"
#include "examples/common/text.hpp"

namespace examples {

bool is_plain_path(const std::string& name) {
  static const Pattern plain(R"(\A[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*\z)");
  return is_utf8(name) && plain.matches(name);
}

}  // namespace examples

// The one list of conformance cases: the command checks, prints and times them.
#include "conformance/src/cases.hpp"

namespace giz::conformance {

Suite all_cases() {
  Suite suite;
  add_runtime_cases(suite);
  return suite;
}

}  // namespace giz::conformance

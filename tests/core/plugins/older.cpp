// A plugin of interface 1, with the entry that it had. Starting it would end the test.
#include <cstdint>
#include <cstdlib>

struct FirstEntry {
  std::uint32_t size = sizeof(FirstEntry), built_for_interface = 1, built_for_ir = 1;
  void (*start)() = std::abort;
};

extern "C" const FirstEntry* giz_plugin_entry() {
  static const FirstEntry entry;
  return &entry;
}

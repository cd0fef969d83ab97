// Has the console show a program's output as UTF-8. The console outlives the program, and gets its own setting back.
#include <windows.h>

namespace {

class Utf8Console {
 public:
  Utf8Console() { SetConsoleOutputCP(CP_UTF8); }
  Utf8Console(const Utf8Console&) = delete;
  Utf8Console& operator=(const Utf8Console&) = delete;
  ~Utf8Console() { SetConsoleOutputCP(before_); }

 private:
  UINT before_ = GetConsoleOutputCP();
};

const Utf8Console console;

}  // namespace

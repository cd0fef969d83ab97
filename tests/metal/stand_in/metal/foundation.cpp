// NSObject, NSString, NSError, and the classes that can be looked up by name.
#include "tests/metal/stand_in/metal/classes.hpp"

namespace giz::apple {
namespace {

struct StringClass : Instance<StringClass> {
  static constexpr std::string_view receiver = "Class<String>";
};
struct OptionsClass : Instance<OptionsClass> {
  static constexpr std::string_view receiver = "Class<CompileOptions>";
};

}  // namespace

String* string_of(std::string text) {
  const auto string = make<String>();
  string->text = std::move(text);
  return autoreleased(string);
}

Error* error_of(Signed code, std::string description) {
  const auto error = make<Error>();
  error->code = code;
  error->description = std::move(description);
  return autoreleased(error);
}

extern "C" Object* objc_getClass(const char* name) {
  const auto lock = enter();
  static Object *const string = owned(make<StringClass>()), *const options = owned(make<OptionsClass>());
  const std::string_view wanted = name;
  return wanted == "NSString" ? string : wanted == "MTLCompileOptions" ? options : nullptr;
}

void define_foundation() {
  define("retain", [](Object& self) { return owned(hold(&self)); });
  define("release", [](Object& self) { self.release(); });
  define("respondsToSelector:", [](Object& self, const Selector* selector) { return responds(self, *selector); });
  define("alloc", [](StringClass&) { return owned(make<String>()); });
  define("alloc", [](OptionsClass&) { return owned(make<CompileOptions>()); });

  define("initWithCString:encoding:", [](String& self, const char* text, Unsigned encoding) {
    require(text != nullptr && encoding == 4, "a string is made of a null pointer, or not of UTF-8");
    self.text = text;
    return &self;
  });
  define("UTF8String", [](String& self) { return self.text.c_str(); });
  define("code", [](Error& self) { return self.code; });
  define("localizedDescription", [](Error& self) { return string_of(self.description); });
}

}  // namespace giz::apple

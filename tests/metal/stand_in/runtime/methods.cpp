#include "tests/metal/stand_in/runtime/methods.hpp"

#include <map>

#include "codegen/src/support/text.hpp"

namespace giz::apple {
namespace {

struct Tables {
  std::multimap<std::string, Method> methods;
  std::map<std::string, Selector> selectors;
};

Tables& tables() {
  static auto* const instance = new Tables;
  return *instance;
}

[[gnu::constructor]] void define_all() {
  define_foundation();
  define_device();
  define_compiler();
  define_commands();
}

const Method* find_method(const Object& object, const Selector& selector) {
  for (auto [row, end] = tables().methods.equal_range(selector.name); row != end; ++row) {
    const Method& method = row->second;
    const bool is_its_own = method.receiver == object.class_name() || method.receiver == Object::receiver;
    if (is_its_own && method.since_macos <= control().macos) return &method;
  }
  return nullptr;
}

std::vector<std::string> list_methods() {
  std::vector<std::string> rows;
  for (const auto& [name, method] : tables().methods)
    rows.push_back(formatted("{} {} {}", method.receiver, name, method.signature));
  return rows;
}

Unsigned answer_of_nil() { return 0; }

}  // namespace

void add_method(Method method) {
  std::string name = method.selector;
  tables().methods.emplace(std::move(name), std::move(method));
}

bool responds(const Object& object, const Selector& selector) { return find_method(object, selector) != nullptr; }

bool is_due_to_fail(const Selector& selector) {
  auto& successes = control().successes_before_nil;
  const auto armed = successes.find(successes.contains("") && selector.name != "retain" ? "" : selector.name);
  if (armed == successes.end() || armed->second-- > 0) return false;
  successes.erase(armed);
  return true;
}

extern "C" const StandIn* stand_in() {
  static const StandIn entry = {control(), live_objects, list_methods};
  return &entry;
}

extern "C" const Selector* sel_registerName(const char* name) {
  const auto lock = enter();
  return &tables().selectors.try_emplace(name, Selector{name}).first->second;
}

extern "C" [[gnu::visibility("hidden"), gnu::used]] auto look_up_method(const Object* receiver,
                                                                        const Selector* selector) -> void (*)() {
  const auto lock = enter();
  if (receiver == nullptr) return reinterpret_cast<void (*)()>(answer_of_nil);
  // Any of Metal's methods may autorelease something of its own.
  require(thread_has_pool(), selector->name + " is sent on a thread with no pool");
  Object::require_claimed(receiver, selector->name);
  const Method* const method = find_method(*receiver, *selector);
  if (method == nullptr)
    refuse(formatted("unrecognized selector {} sent to a {}", selector->name, receiver->class_name()));
  return method->implementation;
}

// Like the real one, it jumps to the method with the caller's arguments untouched, which C++ cannot say.
asm(R"(
  .pushsection .text
  .globl objc_msgSend
  .type objc_msgSend, @function
objc_msgSend:
  .irp argument, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\argument
  .endr
  call look_up_method
  mov %rax, %r11
  .irp argument, rax, r9, r8, rcx, rdx, rsi, rdi
  pop %\argument
  .endr
  jmp *%r11
  .popsection
)");

}  // namespace giz::apple

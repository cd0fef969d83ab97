// The table that objc_msgSend looks in. A method is a lambda whose parameters are the receiver and the arguments, with
// the types of Apple's headers.
#pragma once

#include "tests/metal/stand_in/runtime/object.hpp"

namespace giz::apple {

struct Selector {
  std::string name;
};

struct Method {
  std::string_view receiver;
  std::string selector, signature;
  void (*implementation)();
  int since_macos;
};

void add_method(Method method);
[[nodiscard]] bool responds(const Object& object, const Selector& selector);
/// Counts a call against `successes_before_nil`.
[[nodiscard]] bool is_due_to_fail(const Selector& selector);

namespace detail {

template <class T>
void check_argument(const Selector& selector, T argument) {
  using Pointee = std::remove_pointer_t<T>;
  if constexpr (std::is_base_of_v<Object, Pointee>) {
    require(argument != nullptr, selector.name + " is given nil");
    Object::require_claimed(argument, selector.name);
    require(argument->class_name() == Pointee::receiver, selector.name + " is given an object of the wrong class");
  }
}

template <class Body, class Result, class Self, class... Parameters>
Result implementation(Self* self, const Selector* selector, Parameters... arguments) {
  const auto lock = enter();
  (check_argument(*selector, arguments), ...);
  if constexpr (std::is_pointer_v<Result>) {
    if (is_due_to_fail(*selector)) {
      if (selector->name.starts_with("init")) self->release();  // It uses up its receiver either way.
      return nullptr;
    }
  }
  return Body()(*self, arguments...);
}

template <class Body, class Result, class Self, class... Parameters>
void define(const char* selector, int since_macos, Result (Body::*)(Self&, Parameters...) const) {
  add_method({Self::receiver, selector, signature_of<Selector, Result, Parameters...>(),
              reinterpret_cast<void (*)()>(&implementation<Body, Result, Self, Parameters...>), since_macos});
}

}  // namespace detail

template <class Body>
void define(const char* selector, Body /*body*/, int since_macos = 0) {
  detail::define(selector, since_macos, &Body::operator());
}

/// Each adds the methods of its file's classes.
void define_foundation();
void define_device();
void define_compiler();
void define_commands();

}  // namespace giz::apple

// Objective-C messages, sent from plain C++.
//
// This and metal_abi.hpp include no system header, so that a test can compile them for Apple's processors with no SDK.
#pragma once

namespace giz::metal::objc {

/// Objects are only ever pointed to. A type that derives from this names a class or a protocol.
struct Object {};
template <class Instance>
struct Class : Object {};
struct Selector;

/// objc_msgSend has no type of its own: it jumps to the method with the caller's registers and stack as they are.
using Dispatcher = void (*)();

/// One selector, with the exact type of its method. On Apple's arm64 a variadic call would put the arguments on the
/// stack, where no method looks.
template <class Receiver, class Result, class... Parameters>
struct Message {
  const char* name;
  Selector* selector = nullptr;
  Dispatcher dispatcher = nullptr;

  Result operator()(Receiver* receiver, Parameters... arguments) const {
    using Method = Result (*)(Receiver*, Selector*, Parameters...);
    return reinterpret_cast<Method>(dispatcher)(receiver, selector, arguments...);
  }
};

}  // namespace giz::metal::objc

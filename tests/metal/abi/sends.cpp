// One function for each of the plugin's messages, whose arm64 assembly calling_convention.py reads.
#include "plugins/metal/src/objc/metal_abi.hpp"

namespace giz::metal::mtl {
namespace {

/// Argument N is the number 101 + N, so the assembly shows where each one goes.
template <class T>
T numbered(Unsigned number) {
  if constexpr (__is_same(T, Size)) {
    return {number, 1, 1};
  } else {
    return (T)number;
  }
}

template <class... Done>
struct Sender {
  template <class... Rest, class Message>
  [[gnu::always_inline]] static void send(const Message& message, Done... done) {
    if constexpr (sizeof...(Rest) == 0) {
      message(nullptr, done...);
    } else {
      add<Rest...>(message, done...);
    }
  }
  template <class Next, class... Rest, class Message>
  [[gnu::always_inline]] static void add(const Message& message, Done... done) {
    Sender<Done..., Next>::template send<Rest...>(message, done..., numbered<Next>(101 + sizeof...(Done)));
  }
};

template <class Receiver, class Result, class... Parameters>
[[gnu::always_inline]] inline void send(const objc::Message<Receiver, Result, Parameters...>& message) {
  Sender<>::send<Parameters...>(message);
}

}  // namespace

#define GIZ_SEND(member, ...) \
  extern "C" void send_##member(const Messages& messages) { send(messages.member); }
GIZ_METAL_MESSAGES(GIZ_SEND)

/// The mistake that no run on Linux shows.
extern "C" void send_variadic(const Messages& messages) {
  reinterpret_cast<void (*)(Encoder*, Selector*, ...)>(messages.set_buffer.dispatcher)(
      nullptr, messages.set_buffer.selector, 101UL, 102UL, 103UL);
}

extern "C" double twice_end_time(const Messages& messages) { return 2 * messages.end_time(nullptr); }

}  // namespace giz::metal::mtl

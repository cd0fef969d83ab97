// How results and text cross the plugin boundary.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <string_view>

namespace giz::plugin {

/// Decides what the core does next. It takes a kind that it does not know for `driver`.
enum class FailureKind : std::uint32_t {
  memory,       ///< No room. The core frees what it can and tries again.
  driver,       ///< A driver call failed, and the device still works.
  lost,         ///< A driver call failed, and the device will not work again.
  unavailable,  ///< No such device or feature. The message says what to do about it.
  usage,        ///< A wrong argument.
  compile,      ///< The message holds the compiler's log.
  fault,        ///< A kernel went wrong, and the device still works.
};

/// What went wrong. Its texts end in a zero.
struct Failure {
  std::uint32_t size = sizeof(Failure);
  FailureKind kind = FailureKind::driver;
  std::int64_t code = 0;  ///< The driver's status, if there is one.
  char call[64] = {};     ///< The driver's function, if there is one.
  char message[4000] = {};
};

/// `{}` is success. A failure stays readable until the same thread next calls the side that returned it.
struct [[nodiscard]] Status {
  const Failure* failure = nullptr;
  [[nodiscard]] bool ok() const { return failure == nullptr; }
};

/// Fills a text field, cutting off what does not fit.
template <std::size_t Size>
void set_text(char (&field)[Size], std::string_view text) noexcept {
  field[text.copy(field, Size - 1)] = '\0';
}

/// A failure, in this thread's one slot.
inline Status fail(FailureKind kind, std::string_view message, std::string_view call = {},
                   std::int64_t code = 0) noexcept {
  thread_local Failure last;
  last.kind = kind;
  last.code = code;
  set_text(last.call, call);
  set_text(last.message, message);
  return {&last};
}

/// Runs `body`, which gives a Status, and lets no exception through.
template <class F>
Status guarded(F&& body) noexcept {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return fail(FailureKind::memory, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(FailureKind::driver, error.what());
  } catch (...) {
    return fail(FailureKind::driver, "the plugin threw something that is no std::exception");
  }
}

/// Text or machine code that the caller owns. A zero byte follows it.
struct Bytes {
  const char* data = "";
  std::uint64_t size = 0;
  [[nodiscard]] std::string_view view() const { return {data, static_cast<std::size_t>(size)}; }
};

/// Where a plugin writes text or machine code for the core.
class Sink {
 public:
  /// Copies the bytes, after those so far.
  virtual void append(const char* data, std::uint64_t size) noexcept = 0;

 protected:
  ~Sink() = default;
};

}  // namespace giz::plugin

// The stand-in's objects, their reference counts, and autorelease pools.
#pragma once

#include <memory>
#include <memory_resource>
#include <mutex>
#include <string>
#include <string_view>

#include "tests/metal/stand_in/control.hpp"

namespace giz::apple {

using Unsigned = unsigned long;
using Signed = long;

[[nodiscard]] Control& control();
/// Held by every entry into the stand-in.
[[nodiscard]] std::unique_lock<std::recursive_mutex> enter();

[[noreturn]] void refuse(std::string_view problem);
inline void require(bool holds, std::string_view problem) {
  if (!holds) refuse(problem);
}

/// Objects hold each other through shared_ptr. The caller's claims are counted apart, so that it cannot lean on those.
class Object : public std::enable_shared_from_this<Object> {
 public:
  static constexpr std::string_view receiver = "Object";

  explicit Object(std::string_view class_name);
  virtual ~Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  [[nodiscard]] std::string_view class_name() const { return class_name_; }
  void retain();
  void release();
  void autorelease();
  /// Refuses what is no object, or one that the caller has no claim to any more.
  static void require_claimed(const Object* object, std::string_view use);

 private:
  friend struct Pool;
  std::string_view class_name_;
  int retains_ = 0, autoreleases_ = 0;
  std::shared_ptr<Object> while_retained_;
};

/// It never hands out an address twice, so a stale pointer cannot pass for a new object.
[[nodiscard]] std::pmr::memory_resource& object_memory();

template <class T, class... Arguments>
std::shared_ptr<T> make(Arguments&&... arguments) {
  return std::allocate_shared<T>(std::pmr::polymorphic_allocator<T>(&object_memory()),
                                 std::forward<Arguments>(arguments)...);
}

template <class T>
std::shared_ptr<T> hold(T* object) {
  return std::static_pointer_cast<T>(object->shared_from_this());
}

/// The two ways in which a result reaches the caller.
template <class T>
T* owned(const std::shared_ptr<T>& object) {
  object->retain();
  return object.get();
}
template <class T>
T* autoreleased(const std::shared_ptr<T>& object) {
  object->autorelease();
  return object.get();
}

[[nodiscard]] bool thread_has_pool();
[[nodiscard]] std::vector<std::string> live_objects();

}  // namespace giz::apple

#include "tests/metal/stand_in/runtime/object.hpp"

#include <cstdio>
#include <cstdlib>
#include <list>
#include <unordered_set>

#include "codegen/src/support/text.hpp"

namespace giz::apple {

struct Pool {
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (const std::shared_ptr<Object>& object : objects) --object->autoreleases_;
  }

  std::vector<std::shared_ptr<Object>> objects;
};

namespace {

struct Process {
  std::recursive_mutex mutex;
  std::pmr::monotonic_buffer_resource memory;
  std::unordered_set<const Object*> live;
  Control control;
};

/// Never destroyed, since handles may outlive `main`.
Process& process() {
  static auto* const instance = new Process;
  return *instance;
}

thread_local std::list<Pool> pools;

[[gnu::destructor]] void refuse_leaks() {
  if (const std::vector<std::string> live = live_objects(); !live.empty())
    refuse(formatted("{} objects have leaked, such as a {}", live.size(), live.front()));
}

}  // namespace

Control& control() { return process().control; }
std::unique_lock<std::recursive_mutex> enter() { return std::unique_lock(process().mutex); }
std::pmr::memory_resource& object_memory() { return process().memory; }
bool thread_has_pool() { return !pools.empty(); }

void refuse(std::string_view problem) {
  std::fflush(nullptr);
  std::fputs(formatted("The Metal stand-in refuses: {}\n", problem).c_str(), stderr);
  std::_Exit(70);
}

std::vector<std::string> live_objects() {
  const auto lock = enter();
  std::vector<std::string> classes;
  for (const Object* const object : process().live)
    if (!object->class_name().starts_with("Class<")) classes.emplace_back(object->class_name());
  return classes;
}

Object::Object(std::string_view class_name) : class_name_(class_name) { process().live.insert(this); }
Object::~Object() { process().live.erase(this); }

void Object::retain() {
  if (retains_++ == 0) while_retained_ = shared_from_this();
}

void Object::release() {
  if (retains_ == 0) refuse(formatted("a {} is released by a caller who does not own it", class_name_));
  if (--retains_ == 0) std::shared_ptr<Object>().swap(while_retained_);
}

void Object::autorelease() {
  require(thread_has_pool(), "an object is autoreleased on a thread with no pool");
  ++autoreleases_;
  pools.back().objects.push_back(shared_from_this());
}

void Object::require_claimed(const Object* object, std::string_view use) {
  if (!process().live.contains(object) || object->retains_ + object->autoreleases_ == 0)
    refuse(formatted("{} uses an object after its release", use));
}

extern "C" Pool* objc_autoreleasePoolPush() { return &pools.emplace_back(); }

extern "C" void objc_autoreleasePoolPop(Pool* pool) {
  const auto lock = enter();
  require(thread_has_pool() && pool == &pools.back(), "the pool that is popped is not the thread's newest");
  pools.pop_back();
}

}  // namespace giz::apple

// All that the stand-in runtime holds, and the frame of its calls.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "tests/hip/stand_in/control.hpp"

namespace giz::hip::stand_in {

using abi::Result;
using Task = std::function<void()>;
struct Kernel;

/// Ends the call with a result that a correct caller may meet.
struct Refusal {
  Result result;
};
void report(const std::string& violation);
/// Reports a violation and ends the call, unless the rule holds.
void require(bool holds, const char* rule, Result result = Result::invalid_value);

/// Memory that ends where a page begins that cannot be touched.
[[nodiscard]] std::shared_ptr<std::byte> guarded_memory(std::size_t bytes);

/// The live objects of one kind, each of which belongs to the card that was current when it was made.
template <class Handle, class Object>
class Objects {
 public:
  Handle add(Object object);
  Object& at(Handle handle);
  void remove(Handle handle) {
    at(handle);
    rows.erase(handle);
  }

  std::map<Handle, std::pair<int, Object>> rows;
};

struct Allocation {
  int card;
  std::size_t bytes;
  std::shared_ptr<std::byte> memory;
  bool on_host;
};

using Stream = std::deque<Task>;

/// One recording of an event.
struct Mark {
  std::weak_ptr<Stream> stream;
  std::optional<std::int64_t> reached_at = {};
  bool polled = false;
};

struct Event {
  bool timed;
  std::shared_ptr<Mark> mark = {};
};

struct Node {
  Task task;
  /// Positions in its graph.
  std::vector<std::size_t> after = {};
};
/// Its nodes, in the order in which they were added.
using Graph = std::vector<Node>;

struct Runtime {
  Machine machine;
  bool started = false;
  std::uintptr_t last_handle = 0;
  /// Each task takes one.
  std::int64_t microseconds = 0;

  std::map<const std::byte*, Allocation> allocations = {};
  Objects<abi::Stream, std::shared_ptr<Stream>> streams = {};
  Objects<abi::Event, Event> events = {};
  Objects<abi::Module, std::vector<std::shared_ptr<Kernel>>> modules = {};
  std::map<abi::Function, std::pair<int, std::weak_ptr<Kernel>>> functions = {};
  Objects<abi::Graph, Graph> graphs = {};
  Objects<abi::GraphExec, std::shared_ptr<Graph>> graph_execs = {};

  std::map<abi::Stream, abi::Graph> captures = {};
  std::set<std::pair<int, int>> peers = {};
  /// While there are any, a query runs no work, since that may wait for another process.
  int communicators = 0;

  std::vector<std::string> violations = {};
  std::map<std::string, int> calls = {};
};

/// These are for the bodies of calls, which run one at a time.
Runtime& runtime();
int& current_card();
[[nodiscard]] const Card& card();
[[nodiscard]] int major_version();
[[nodiscard]] bool is_at_least(int major, int minor);

/// Runs one call: counts it, injects failures, and keeps the thread's last error.
Result serve(const char* symbol, const Task& body);

/// The allocation that holds all of those bytes, or null.
[[nodiscard]] const Allocation* allocation_of(const void* address, std::size_t bytes);
[[nodiscard]] bool card_reaches(int card_index, const void* address, std::size_t bytes);
/// Queues a task, or adds it to the stream's capture.
void enqueue(abi::Stream stream, Task task);
/// For a task that waits: lets other threads call the runtime for a moment.
void yield_to_other_calls();
/// Runs all that is queued on the current card.
void finish_card();

template <class Handle, class Object>
Handle Objects<Handle, Object>::add(Object object) {
  const auto handle = reinterpret_cast<Handle>(++runtime().last_handle);
  rows.emplace(handle, std::pair(current_card(), std::move(object)));
  return handle;
}

template <class Handle, class Object>
Object& Objects<Handle, Object>::at(Handle handle) {
  require(rows.contains(handle), "the handle is not alive", Result::invalid_handle);
  auto& [owner, object] = rows.at(handle);
  require(owner == current_card(), "the handle belongs to a card that is not current", Result::invalid_handle);
  return object;
}

}  // namespace giz::hip::stand_in

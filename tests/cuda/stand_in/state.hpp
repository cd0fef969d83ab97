// Everything that the stand-in driver holds, and the frame of its calls.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "tests/cuda/stand_in/control.hpp"

namespace giz::stand_in {

using cu::Result;
using Work = std::function<void()>;

/// Freed ones are kept, so that a later use is seen.
struct Allocation {
  int card = 0;
  std::size_t bytes = 0;
  std::shared_ptr<std::byte> storage;
  bool on_host = false, mapped = false, freed = false;
};

/// One recording of an event.
struct Mark {
  cu::Stream stream = nullptr;
  bool reached = false, polled = false;
  std::int64_t microseconds = 0;
};

struct Stream {
  int card = 0;
  std::deque<Work> pending = {};
  cu::Graph capture = nullptr;
  /// What the next captured node waits for.
  std::vector<cu::GraphNode> capture_end = {};
  bool captures_globally = false;
};

struct Event {
  int card = 0;
  bool timed = false;
  std::shared_ptr<Mark> mark = {};
};

struct Module {
  int card = 0;
  std::string text;
  bool is_of_library = false;
};

/// It is compiled when its module is first asked for.
struct Library {
  int card = 0;
  std::string text;
  cu::Module module = nullptr;
};

struct Function {
  int card = 0;
  cu::Module module = nullptr;
  std::string name;
  std::vector<std::size_t> parameter_sizes = {};
  unsigned max_threads = 1024, required_threads = 0, cluster = 0, max_dynamic_shared = 48 << 10;
  bool awaits_grid = false, takes_large_clusters = false;
};

/// A kernel that has been checked and given its arguments.
struct KernelRun {
  cu::Function function = nullptr;
  RanKernel facts;
};

struct Node {
  cu::GraphNode handle = nullptr;
  std::vector<cu::GraphNode> after = {};
  std::optional<KernelRun> kernel = {};
  std::vector<Work> other_work = {};
};

struct Graph {
  int card = 0;
  std::vector<Node> nodes = {};
  bool allocates = false;
  /// User objects, each of which ends with its last holder.
  std::vector<std::shared_ptr<void>> retained = {};
};

struct GraphExec {
  int card = 0;
  std::vector<Work> steps;
  std::vector<std::shared_ptr<void>> retained = {};
};

struct BlasHandle {
  int card = 0;
  cu::Stream stream = nullptr;
  bool has_workspace = false, sums_in_f32 = false;
};

struct Context {
  int retains = 0;
  Result sticky = Result::success;
  std::size_t allocated = 0;
  std::vector<int> peers = {};
};

struct Injection {
  std::string symbol;  // Empty for any.
  int status = 0, successes = 0;
};

struct State {
  Machine machine;
  bool initialized = false, shut_down = false;
  std::optional<Injection> injection;
  Result next_fault = Result::success;

  std::vector<Context> contexts = std::vector<Context>(1);
  std::map<cu::Address, Allocation> allocations;
  std::map<cu::Stream, Stream> streams;
  std::map<cu::Event, Event> events;
  std::map<cu::Library, Library> libraries;
  std::map<cu::Module, Module> modules;
  std::map<cu::Function, Function> functions;
  std::map<cu::Graph, Graph> graphs;
  std::map<cu::GraphExec, GraphExec> graph_execs;
  std::map<cu::UserObject, std::shared_ptr<void>> user_objects;
  std::vector<std::shared_ptr<BlasHandle>> blas_handles;

  /// Each piece of work takes one.
  std::int64_t microseconds = 0;
  std::vector<RanKernel> ran;
  std::vector<std::string> violations;
  std::map<std::string, int> calls;
  int pageable_copies = 0, direct_copies = 0;
};

/// Only inside `serve`, which holds the lock.
State& state();

enum class Needs { nothing, initialization, context };

/// Runs one call: counts it, injects failures, and checks what it needs.
Result serve(const char* symbol, Needs needs, const std::function<void()>& body);

template <class F>
Result serve(const char* symbol, F body, Needs needs = Needs::context) {
  return serve(symbol, needs, std::ref(body));  // A reference, so that entering allocates nothing.
}

/// Ends the call with a status that a correct caller may meet.
[[noreturn]] void give(Result result);
/// Ends the call, and notes a violation, unless the rule holds.
void require(bool holds, const char* rule, Result result = Result::invalid_value);

/// No handle is given out twice.
std::uintptr_t next_handle();

template <class Handle, class Object>
Handle add(std::map<Handle, Object>& objects, Object object) {
  object.card = current_card();
  return objects.emplace(reinterpret_cast<Handle>(next_handle()), std::move(object)).first->first;
}

template <class Handle, class Object>
Object& find_anywhere(std::map<Handle, Object>& objects, Handle handle) {
  const auto found = objects.find(handle);
  require(found != objects.end(), "the handle is not alive", Result::invalid_handle);
  return found->second;
}

template <class Handle, class Object>
Object& find(std::map<Handle, Object>& objects, Handle handle) {
  Object& object = find_anywhere(objects, handle);
  require(object.card == current_card(), "the handle is another context's", Result::invalid_handle);
  return object;
}

template <class Handle, class Object>
void remove(std::map<Handle, Object>& objects, Handle handle) {
  find(objects, handle);
  objects.erase(handle);
}

/// For the calls that may wait for the device, which would spoil a capture in the global mode.
void require_no_global_capture();

void set_current_card(int card);
[[nodiscard]] cu::Context handle_of(int card);
[[nodiscard]] int card_with(cu::Context handle);
const Card& card();
Context& context();

/// The allocation, live or freed, that holds the address, and the offset in it.
std::pair<Allocation*, std::size_t> allocation_at(cu::Address address);
/// Where those bytes are kept. They must lie in one live allocation that `card` can reach.
std::byte* device_bytes(int card, cu::Address address, std::size_t bytes);

/// Queues work, or adds it to the stream's capture.
void enqueue(cu::Stream handle, Work work);

KernelRun prepare_kernel(cu::Function handle, const cu::LaunchConfig& config, void** arguments, void** extra);
void set_cluster(KernelRun& run, const cu::LaunchAttributeValue& value);
void start_early(KernelRun& run);
Work to_work(KernelRun run);

/// Whole pages, as the real driver gives; and those that stay untouched cost nothing.
[[nodiscard]] std::shared_ptr<std::byte> storage_of(std::size_t bytes);

}  // namespace giz::stand_in

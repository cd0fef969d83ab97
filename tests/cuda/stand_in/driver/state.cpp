// The frame of the stand-in's calls, and its controls.
#include "tests/cuda/stand_in/state.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string_view>

namespace giz::stand_in {
namespace {

struct Ended {
  Result result;
};

std::recursive_mutex mutex;
std::atomic<pid_t> initializing_process = 0;
std::atomic<int> forked_calls = 0;
/// Rises with each reset, so that no thread keeps a context of before.
std::atomic<int> epoch = 0;

thread_local const char* running_call = nullptr;
thread_local int thread_card = -1, thread_epoch = 0;

int first_version_with(std::string_view symbol) {
#define GIZ_ROW(name, exported, since, ...) {#exported, since},
  static constexpr std::pair<std::string_view, int> versions[] = {GIZ_CUDA_CALLS(GIZ_ROW)};
#undef GIZ_ROW
  for (const auto& [name, since] : versions)
    if (name == symbol) return since;
  return 0;
}

/// Nothing can be done about the failure of these, so "any call" leaves them out.
bool only_tidies(std::string_view symbol) {
  const auto has = [&](std::string_view part) { return symbol.find(part) != symbol.npos; };
  return std::ranges::any_of(std::initializer_list<std::string_view>{"Destroy", "Free", "Unload", "Release", "Current",
                                                                     "GetError", "EndCapture"},
                             has);
}

void inject_failure(std::string_view symbol) {
  std::optional<Injection>& injection = state().injection;
  if (!injection || (injection->symbol.empty() ? only_tidies(symbol) : injection->symbol != symbol)) return;
  if (injection->successes-- > 0) return;
  const auto result = static_cast<Result>(std::exchange(injection, std::nullopt)->status);
  if (result == Result::illegal_address && current_card() >= 0) context().sticky = result;
  give(result);
}

void admit(const char* symbol, Needs needs) {
  State& now = state();
  ++now.calls[symbol];
  if (now.machine.is_stub) give(Result::stub_library);
  if (now.shut_down && needs != Needs::nothing) give(Result::deinitialized);
  require(now.machine.driver_version >= first_version_with(symbol), "this driver has no such call", Result::not_found);
  inject_failure(symbol);
  if (needs == Needs::nothing) return;
  require(now.initialized, "cuInit has not been called", Result::not_initialized);
  if (needs == Needs::initialization) return;
  require(current_card() >= 0, "no context is current", Result::invalid_context);
  require(context().retains > 0, "the current context was released", Result::context_is_destroyed);
  if (context().sticky != Result::success) give(context().sticky);
}

template <class F>
auto locked(F body) {
  const std::lock_guard lock(mutex);
  return body(state());
}

}  // namespace

State& state() {
  static auto* const instance = new State;  // It has to outlast other static objects.
  return *instance;
}

Result serve(const char* symbol, Needs needs, const std::function<void()>& body) {
  if (initializing_process != 0 && initializing_process != getpid()) {
    ++forked_calls;
    return Result::not_initialized;
  }
  const std::lock_guard lock(mutex);
  const char* const outer = std::exchange(running_call, symbol);
  Result result = Result::success;
  try {
    admit(symbol, needs);
    body();
  } catch (const Ended& ended) {
    result = ended.result;
  }
  running_call = outer;
  if (state().initialized) initializing_process = getpid();
  return result;
}

void give(Result result) { throw Ended{result}; }

void require(bool holds, const char* rule, Result result) {
  if (holds) return;
  state().violations.push_back(std::string(running_call) + ": " + rule);
  give(result);
}

std::uintptr_t next_handle() {
  static std::uintptr_t last = 0x1000;
  return last += 16;
}

void set_current_card(int card) {
  thread_card = card;
  thread_epoch = epoch;
}

int current_card() { return thread_epoch == epoch ? thread_card : -1; }
const Card& card() { return state().machine.cards.at(current_card()); }
Context& context() { return state().contexts.at(current_card()); }

void reset(const Machine& machine) {
  const std::lock_guard lock(mutex);
  ++epoch;
  initializing_process = 0;
  state() = State();
  state().machine = machine;
  state().contexts.resize(machine.cards.size());
}

void fail_call(const std::string& symbol, int status, int successes) {
  locked([&](State& now) { now.injection = {symbol, status, successes}; });
}

bool take_failure() {
  return locked([](State& now) { return !std::exchange(now.injection, std::nullopt); });
}

void fault_next_kernel(Result status) {
  locked([&](State& now) { now.next_fault = status; });
}

void shut_down() {
  locked([](State& now) { now.shut_down = true; });
}

std::vector<RanKernel> ran_kernels() {
  return locked([](State& now) { return now.ran; });
}

std::vector<std::string> violations() {
  return locked([](State& now) { return now.violations; });
}

std::vector<std::string> leaks() {
  const std::lock_guard lock(mutex);
  const State& now = state();
  std::vector<std::string> held;
  for (int card = 0; card < static_cast<int>(now.contexts.size()); ++card) {
    const auto note = [&](auto count, const char* what) {
      if (count != 0) held.push_back(std::to_string(count) + " " + what);
    };
    const auto count = [&](const auto& objects) {
      return std::ranges::count(objects, card, [](const auto& row) { return row.second.card; });
    };
    note(now.contexts[card].retains, "contexts");
    // A ruined context refuses to free anything; its release does.
    if (now.contexts[card].sticky != Result::success) continue;
    note(std::ranges::count_if(now.allocations,
                               [&](const auto& row) { return row.second.card == card && !row.second.freed; }),
         "allocations");
    note(std::ranges::count_if(now.streams,
                               [&](const auto& row) {
                                 return row.second.card == card &&
                                        reinterpret_cast<std::uintptr_t>(row.first) != cu::legacy_stream;
                               }),
         "streams");
    note(count(now.events), "events");
    note(count(now.libraries), "libraries");
    note(std::ranges::count_if(now.modules,
                               [&](const auto& row) { return row.second.card == card && !row.second.is_of_library; }),
         "modules");
    note(count(now.graphs), "graphs");
    note(count(now.graph_execs), "executable graphs");
    if (card == 0) note(std::ssize(now.blas_handles), "cuBLAS handles");
  }
  return held;
}

int calls_of(const std::string& symbol) {
  return locked([&](State& now) { return now.calls[symbol]; });
}

int calls_after_fork() { return forked_calls; }

int pageable_copies() {
  return locked([](State& now) { return now.pageable_copies; });
}

int direct_copies() {
  return locked([](State& now) { return now.direct_copies; });
}

bool in_call() { return running_call != nullptr; }

}  // namespace giz::stand_in

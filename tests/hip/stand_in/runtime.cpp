// The frame of the stand-in's calls, and its controls.
#include "tests/hip/stand_in/runtime.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>

#include "plugins/common/src/library.hpp"

namespace giz::hip::stand_in {
namespace {

struct Injection {
  std::string symbol;
  Result result;
  int successes;
};

std::mutex one_at_a_time;
std::optional<Injection> injection;
std::string_view running_call;
pid_t starter = 0;
thread_local Result last_error = Result::success;

/// Failing these would only leak, which the plugin cannot help.
bool tidies_up(std::string_view symbol) {
  return symbol.ends_with("Destroy") || symbol.ends_with("Free") || symbol.ends_with("Unload") ||
         symbol.ends_with("etDevice") || symbol.ends_with("EndCapture");
}

void inject_failure(std::string_view symbol) {
  if (!injection || (injection->symbol.empty() ? tidies_up(symbol) : injection->symbol != symbol)) return;
  if (injection->successes-- > 0) return;
  const Result result = std::exchange(injection, std::nullopt)->result;
  // A card that is lost runs no more of its work.
  if (result == Result::illegal_address)
    for (const auto& [handle, row] : runtime().streams.rows) row.second->clear();
  throw Refusal{result};
}

Machine machine_of_environment() {
  const char* const target = std::getenv("STAND_IN_HIP_TARGET");
  return {.cards = {target != nullptr ? Card{target} : Card{}}};
}

}  // namespace

// It is never destroyed, since the program's globals may still call it.
Runtime& runtime() {
  static auto* const only = new Runtime{machine_of_environment()};
  return *only;
}

int& current_card() {
  thread_local int index = 0;
  return index;
}

const Card& card() { return runtime().machine.cards.at(current_card()); }
int major_version() { return runtime().machine.version / 10'000'000; }
bool is_at_least(int major, int minor) { return runtime().machine.version / 100'000 >= 100 * major + minor; }

void report(const std::string& violation) {
  runtime().violations.push_back(std::string(running_call) + ": " + violation);
  constexpr std::size_t most_told = 20;
  if (runtime().violations.size() <= most_told)
    std::fprintf(stderr, "the stand-in HIP runtime objects in %s\n", runtime().violations.back().c_str());
}

void require(bool holds, const char* rule, Result result) {
  if (holds) return;
  report(rule);
  throw Refusal{result};
}

Result serve(const char* symbol, const Task& body) {
  const std::lock_guard lock(one_at_a_time);
  running_call = symbol;
  ++runtime().calls[symbol];
  if (starter == 0) starter = getpid();
  try {
    require(getpid() == starter, "a forked child called the runtime");
    require(runtime().started || running_call == "hipInit", "hipInit has not succeeded", Result::not_initialized);
    inject_failure(symbol);
    body();
    return Result::success;
  } catch (const Refusal& refusal) {
    if (refusal.result != Result::not_ready || (is_at_least(5, 7) && !is_at_least(6, 4))) last_error = refusal.result;
    return refusal.result;
  }
}

void yield_to_other_calls() {
  const std::string_view interrupted = running_call;
  one_at_a_time.unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(500));
  one_at_a_time.lock();
  running_call = interrupted;
}

Result hipPeekAtLastError() { return last_error; }
Result hipGetLastError() { return std::exchange(last_error, Result::success); }

const char* hipGetErrorName(Result result) {
  return result == Result::no_device ? "hipErrorNoDevice" : "hipErrorUnknown";
}

void reset(const Machine& machine) {
  const std::lock_guard lock(one_at_a_time);
  runtime() = {machine};
  injection.reset();
  current_card() = 0;
}

void fail_call(const std::string& symbol, Result result, int successes) {
  const std::lock_guard lock(one_at_a_time);
  injection = {symbol, result, successes};
}

bool take_failure() {
  const std::lock_guard lock(one_at_a_time);
  return !std::exchange(injection, std::nullopt);
}

std::vector<std::string> violations() {
  const std::lock_guard lock(one_at_a_time);
  return runtime().violations;
}

std::size_t live_objects() {
  const std::lock_guard lock(one_at_a_time);
  const Runtime& all = runtime();
  return all.allocations.size() + all.streams.rows.size() + all.events.rows.size() + all.modules.rows.size() +
         all.graphs.rows.size() + all.graph_execs.rows.size();
}

int calls_of(const std::string& symbol) {
  const std::lock_guard lock(one_at_a_time);
  return runtime().calls[symbol];
}

std::string library_path() { return library_holding(&one_at_a_time).value(); }

}  // namespace giz::hip::stand_in

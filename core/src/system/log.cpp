#include "core/src/system/log.hpp"

#include <cstdio>
#include <mutex>
#include <set>

#include "core/src/system/process.hpp"

namespace giz::core {
namespace {

struct Warnings {
  std::mutex mutex;
  std::set<std::string> topics;
};

}  // namespace

void write_log(Verbosity level, std::string_view message) {
  if (level > verbosity) return;
  const std::string line = formatted("gizgpu: {}{}\n", level == Verbosity::warning ? "warning: " : "", message);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void warn_about(const std::string& topic, std::string_view message) {
  if (verbosity == Verbosity::off) return;
  Warnings& warnings = process_table<Warnings>();
  std::unique_lock lock(warnings.mutex);
  if (!warnings.topics.insert(topic).second) return;
  lock.unlock();
  write_log(Verbosity::warning, message);
}

}  // namespace giz::core

// A strict, lazy device. It runs nothing until somebody waits, so an ordering that the core leaves out gives a wrong
// result, and it fails the test when something is destroyed while queued work uses it.
#pragma once

#include <giz/plugin.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace giz::test {

inline constexpr std::int64_t mebibyte = 1 << 20;

/// The mock's one raw kernel: (u32* word, u32 addend).
inline constexpr char raw_add_source[] = "add";
/// A program with this name does not compile.
inline constexpr char broken_name[] = "broken";

struct Sabotage {
  /// Empty is any call.
  std::string call = {};
  plugin::FailureKind kind = plugin::FailureKind::driver;
  /// How many such calls work before one fails, and how many then fail.
  std::int64_t after = 0, times = 1;
};

struct MockDriver {
  // What it is. Set these before a device opens.
  int devices = 1;
  plugin::DeviceClass device_class = plugin::DeviceClass::gpu;
  std::int64_t total_bytes = 256 * mebibyte, reserve_bytes = 0, max_buffer_bytes = INT64_MAX, l2_bytes = 0;
  /// Counted as used, but given up on demand.
  std::int64_t page_cache_bytes = 0;
  bool has_addresses = true, splits_allocations = true;
  std::set<std::string> lacks = {plugin::Mapping::name};
  std::string compiler = "mock 1";
  std::optional<Sabotage> sabotage = {};

  // What it has seen.
  std::map<std::string, std::int64_t> calls = {};
  std::int64_t live_objects = 0, allocated_bytes = 0, pinned_bytes = 0, queued = 0, most_queued = 0;
  /// Objects that were destroyed under queued or recorded work, which only a lost device allows.
  std::vector<std::shared_ptr<void>> destroyed_in_use = {};
  /// For each launch queued, a graph's included.
  std::vector<bool> early_starts = {};
  /// The order in which the last graph runs its commands.
  std::vector<std::uint32_t> graph_order = {};
  std::string library_setting = {};
  /// Any call now ends the process with a failure.
  bool has_shut_down = false;
};

/// The tests' thread may touch it while no other is using a device.
[[nodiscard]] MockDriver& mock();

}  // namespace giz::test

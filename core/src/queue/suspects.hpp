// Which faults some memory depends on, and which threads have heard of each.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "core/src/system/process.hpp"

namespace giz::core {

/// The texts of a kernel's `require`s. A status word that is not 0 holds a position here, counted from 1.
using Requirements = std::vector<std::string>;

struct Fault {
  /// Orders faults by when they were found.
  std::uint64_t number = 0;
  std::string text;
  /// The thread that queued it.
  ThreadId owner = 0;
  /// It stands for that many of its owner's.
  std::int64_t count = 1;
  std::vector<ThreadId> told = {};
};
using FaultList = std::vector<std::shared_ptr<Fault>>;

/// A launch that may fail, or the meeting of two such in a kernel that reads both. It is settled once its work has run
/// and been asked about.
struct Suspect {
  /// Adds those that it lacks. Only the newest few are kept: a cache may outlive any number.
  void inherit(const FaultList& others);
  [[nodiscard]] bool is_cleared() const { return is_settled && faults.empty(); }

  bool is_settled = false;
  /// Those known so far, oldest first.
  FaultList faults = {};
  /// For a meeting, until it is settled.
  std::array<std::shared_ptr<Suspect>, 2> sources = {};

  // For a launch.
  std::uint64_t number = 0;
  ThreadId owner = 0;
  /// Its status word, or 0 if it has no requirements.
  std::int64_t word = 0;
  std::shared_ptr<const Requirements> requirements = {};
};

/// The faults that have been found, until the threads that queued them have heard.
class FaultNotices {
 public:
  enum class Wait : bool { download, sync };

  [[nodiscard]] std::shared_ptr<Fault> add(ThreadId owner, std::string text);
  /// Throws the oldest fault that is due to this thread, which has then heard of them all. Due are those of `data`,
  /// and those of its own that nobody has heard of. At a sync, so are its other own ones and those of ended threads.
  void throw_due(const Suspect* data, Wait wait);
  /// Whether that thread has one of its own that nobody has heard of.
  [[nodiscard]] bool has_unheard(ThreadId owner) const;

 private:
  FaultList unheard_;
  std::uint64_t found_ = 0;
};

}  // namespace giz::core

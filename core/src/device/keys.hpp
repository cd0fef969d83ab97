// Tables by key, and the rule that only one thread at a time works on a key.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/src/system/process.hpp"

namespace giz::core {

struct KeyHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view key) const { return std::hash<std::string_view>()(key); }
};
/// Looks up a string_view without making a string of it.
template <class T>
using KeyMap = std::unordered_map<std::string, T, KeyHash, std::equal_to<>>;

/// A usage error for a key that starts with "giz.".
void require_user_key(std::string_view operation, std::string_view key);

/// The keys that are being worked on. A claim is no lock: it holds back only those who want the same key.
class Claims {
 public:
  class Claim {
   public:
    /// Waits for another thread's claim. A second claim of the same thread is a usage error.
    Claim(Claims& claims, std::string_view operation, std::string_view key);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    Claims& claims_;
    std::string key_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable given_up_;
  KeyMap<ThreadId> holders_;
};

}  // namespace giz::core

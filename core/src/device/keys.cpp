#include "core/src/device/keys.hpp"

#include "codegen/src/support/fail.hpp"

namespace giz::core {

void require_user_key(std::string_view operation, std::string_view key) {
  if (key.starts_with("giz."))
    throw_usage("{}: `key` is \"{}\", but keys that start with \"giz.\" are the library's", operation, key);
}

Claims::Claim::Claim(Claims& claims, std::string_view operation, std::string_view key) : claims_(claims), key_(key) {
  const ThreadId thread = this_thread();
  std::unique_lock lock(claims.mutex_);
  if (const auto held = claims.holders_.find(key_); held != claims.holders_.end() && held->second == thread)
    throw_usage("{}: the callback for the key \"{}\" asks for that same key", operation, key);
  claims.given_up_.wait(lock, [&] { return claims.holders_.try_emplace(key_, thread).second; });
}

Claims::Claim::~Claim() {
  const std::lock_guard lock(claims_.mutex_);
  claims_.holders_.erase(key_);
  claims_.given_up_.notify_all();
}

}  // namespace giz::core

// What the cache of downloads needs of the system.
#pragma once

#include <cstdio>
#include <filesystem>

namespace examples {

/// The variable that names the user's folder.
extern const char* const home_variable;

[[nodiscard]] bool is_terminal(std::FILE* stream);

// If one of these is false, `errno` says why.
/// Waits for the lock that huggingface_hub takes, and holds it until the stream is closed.
[[nodiscard]] bool lock_file(std::FILE* stream);
[[nodiscard]] bool empty_file(std::FILE* stream);
[[nodiscard]] bool flush_to_disk(std::FILE* stream);

/// Gives a downloaded file its name in a snapshot, as huggingface_hub does: by a link, or where those need a
/// privilege, by moving it.
void place_blob(const std::filesystem::path& blob, const std::filesystem::path& name);

}  // namespace examples

// Fetching one file over HTTP.
#pragma once

#include <filesystem>
#include <string>

namespace examples {

/// Makes `file` whole or not at all, and shows the progress. False if the server has no such file. `token`, unless it
/// is empty, goes to the URL's own host alone.
[[nodiscard]] bool download(const std::string& url, const std::string& token, const std::filesystem::path& file);

}  // namespace examples

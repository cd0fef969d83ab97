#include "examples/common/download.hpp"

#include <curl/curl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "examples/common/refuse.hpp"

namespace examples {
namespace {

namespace fs = std::filesystem;
using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// A terminal gets a line that is rewritten, and a log a line for each tenth. A small file gets neither.
class Progress {
 public:
  explicit Progress(std::string name) : name_(std::move(name)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (on_terminal_ && shown_ >= 0) std::fputc('\n', stderr);
  }

  static int update(void* self, curl_off_t total, curl_off_t done, curl_off_t, curl_off_t) {
    if (total >= 1'000'000) static_cast<Progress*>(self)->show(static_cast<int>(done * 100 / total), total);
    return 0;
  }

 private:
  void show(int percent, curl_off_t total) {
    if (!on_terminal_) percent -= percent % 10;
    if (std::exchange(shown_, percent) == percent) return;
    std::fprintf(stderr, "downloading %s: %d%% of %.0f MB%c", name_.c_str(), percent, static_cast<double>(total) * 1e-6,
                 on_terminal_ ? '\r' : '\n');
  }

  std::string name_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  int shown_ = -1;
};

[[noreturn]] void refuse_to_write(const fs::path& file) {
  refuse(file.string(), ": cannot write it: ", std::strerror(errno),
         ". Make room, or set XDG_CACHE_HOME to another folder.");
}

/// A body that ends only by the connection's closing could be cut off unseen.
bool has_known_end(CURL* curl) {
  long version = 0;
  curl_header* header = nullptr;
  const auto has = [&](const char* name) {
    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
  };
  curl_easy_getinfo(curl, CURLINFO_HTTP_VERSION, &version);
  return version >= CURL_HTTP_VERSION_2_0 || has("Content-Length") || has("Transfer-Encoding");
}

bool fetch(const std::string& url, const std::string& token, const fs::path& file) {
  const Stream stream(std::fopen(file.c_str(), "wb"), &std::fclose);
  if (!stream) refuse_to_write(file);
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), &curl_easy_cleanup);
  CURL* const curl = handle.get();
  Progress progress(file.stem().string());
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https,http");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 120L);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, stream.get());
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Progress::update);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &progress);
  if (!token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  }

  const CURLcode result = curl_easy_perform(curl);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status == 404) return false;
  if (status == 401 || status == 403)
    refuse(url, ": the server refuses it (HTTP ", status, "). Check the name, or set HF_TOKEN if the model is gated.");
  if (result == CURLE_WRITE_ERROR || std::fflush(stream.get()) != 0 || fsync(fileno(stream.get())) != 0)
    refuse_to_write(file);
  const auto give_up = [&](const std::string& cause) {
    refuse(url, ": the download failed (", cause, "). Run again, or give --model a folder.");
  };
  if (result == CURLE_HTTP_RETURNED_ERROR || (result == CURLE_OK && status != 200)) give_up(text_of("HTTP ", status));
  if (result != CURLE_OK) give_up(curl_easy_strerror(result));
  if (!has_known_end(curl)) give_up("the server does not give its length");
  return true;
}

}  // namespace

bool download(const std::string& url, const std::string& token, const fs::path& file) {
  std::error_code ignored;  // Opening the folder tells what is wrong, and a partial file is never read.
  fs::create_directories(file.parent_path(), ignored);
  // Programs take turns, so one name serves for the partial file, and the next run overwrites what a killed one left.
  const Stream folder(std::fopen(file.parent_path().c_str(), "r"), &std::fclose);
  if (!folder || flock(fileno(folder.get()), LOCK_EX) != 0) refuse_to_write(file.parent_path());
  if (fs::exists(file)) return true;

  const fs::path partial = file.string() + ".partial";
  try {
    if (fetch(url, token, partial)) fs::rename(partial, file);
  } catch (...) {
    fs::remove(partial, ignored);
    throw;
  }
  fs::remove(partial, ignored);
  return fs::exists(file);
}

}  // namespace examples

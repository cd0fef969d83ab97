#include "examples/common/hub/download.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <memory>
#include <thread>
#include <utility>

#include "examples/common/hub/system.hpp"
#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"

namespace examples {
namespace {

/// A terminal gets a line that is rewritten, and a log a line for each tenth. A small file gets neither.
class Progress {
 public:
  Progress(std::string name, std::int64_t total) : name_(std::move(name)), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (on_terminal_ && shown_ >= 0) std::fputc('\n', stderr);
  }

  void show(std::int64_t done) {
    if (total_ < 1'000'000) return;
    auto percent = static_cast<int>(done * 100 / total_);
    if (!on_terminal_) percent -= percent % 10;
    if (std::exchange(shown_, percent) == percent) return;
    std::fprintf(stderr, "downloading %s: %d%% of %.0f MB%c", name_.c_str(), percent,
                 static_cast<double>(total_) * 1e-6, on_terminal_ ? '\r' : '\n');
  }

 private:
  std::string name_;
  std::int64_t total_;
  bool on_terminal_ = is_terminal(stderr);
  int shown_ = -1;
};

/// Takes a piece of a body. False ends the transfer.
using Sink = std::function<bool(std::string_view)>;

/// One request, made when it is constructed. With no sink it is a HEAD.
struct Attempt {
  Attempt(const Remote& remote, Sink sink, std::int64_t from = 0) {
    const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), &curl_easy_cleanup);
    CURL* const curl = handle.get();
    const curl_write_callback write = [](char* bytes, std::size_t, std::size_t count, void* to) -> std::size_t {
      return (*static_cast<Sink*>(to))({bytes, count}) ? count : 0;
    };
    curl_easy_setopt(curl, CURLOPT_URL, remote.url.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https,http");
    curl_easy_setopt(curl, sink ? CURLOPT_FOLLOWLOCATION : CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 20L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 120L);
    curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(from));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &sink);
    if (!remote.token.empty()) {
      curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, remote.token.c_str());
    }

    result = curl_easy_perform(curl);
    const char* location = nullptr;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
    if (location != nullptr) reply.location = location;
    for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;)
      reply.headers[in_lower_case_ascii(header->name)] = header->value;
  }

  /// The hub gives an error code with a 404 that it means. Any other may come from a proxy, or from a server's delay.
  [[nodiscard]] bool may_pass() const {
    if (status == 404) return reply.header("x-error-code").empty();
    if (status >= 400) return status == 408 || status == 429 || status >= 500;
    constexpr CURLcode passing[] = {CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR, CURLE_OPERATION_TIMEDOUT,
                                    CURLE_SEND_ERROR,      CURLE_RECV_ERROR,        CURLE_GOT_NOTHING,
                                    CURLE_PARTIAL_FILE,    CURLE_HTTP2_STREAM,      CURLE_HTTP2};
    return std::ranges::count(passing, result) != 0;
  }

  CURLcode result = CURLE_OK;
  long status = 0;
  Reply reply;
};

/// Waits for the next attempt, as long as the server asks or else longer each time, or gives up.
void pause_after(const Attempt& failed, const Remote& remote, int failures) {
  constexpr int most_failures = 6, most_seconds = 300;
  const std::string cause = failed.status >= 400 ? text_of("HTTP ", failed.status) : curl_easy_strerror(failed.result);
  const std::optional<std::int64_t> asked = whole_number(failed.reply.header("retry-after"));
  const double seconds = asked ? static_cast<double>(*asked) : (1 << failures) / 8.0;
  if (!failed.may_pass() || failures == most_failures || seconds > most_seconds) {
    const bool is_refusal = failed.status == 401 || failed.status == 403 || failed.status == 404;
    refuse(remote.url, ": the download failed (", cause, "). ",
           is_refusal ? remote.remedy : "Run again later, or give --model a folder.");
  }
  if (seconds >= 1) std::fprintf(stderr, "downloading again in %.0f s, after: %s\n", seconds, cause.c_str());
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

}  // namespace

std::string Reply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Reply http_head(const Remote& remote) {
  for (int failures = 1;; ++failures) {
    const Attempt attempt(remote, nullptr);
    if (attempt.result == CURLE_OK) return attempt.reply;
    pause_after(attempt, remote, failures);
  }
}

Reply http_get(const Remote& remote) {
  constexpr std::size_t most_bytes = 64 << 20;
  for (int failures = 1;; ++failures) {
    std::string body;
    const Attempt attempt(remote, [&](std::string_view piece) { return body.append(piece).size() <= most_bytes; });
    if (attempt.result == CURLE_OK) return {attempt.reply.headers, {}, std::move(body)};
    pause_after(attempt, remote, failures);
  }
}

void http_complete(const Remote& remote, const std::filesystem::path& file, std::int64_t size,
                   const std::string& name) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.string().c_str(), "ab"), &std::fclose);
  if (!stream) refuse_to_write(file);
  auto done = static_cast<std::int64_t>(std::filesystem::file_size(file));
  const auto start_over = [&] {
    done = 0;
    if (!empty_file(stream.get())) refuse_to_write(file);
  };
  if (done > size) start_over();
  Progress progress(name, size);
  const auto append = [&](std::string_view piece) {
    done += std::ssize(piece);
    if (done > size) return false;
    progress.show(done);
    return std::fwrite(piece.data(), 1, piece.size(), stream.get()) == piece.size();
  };

  std::int64_t furthest = done;
  for (int failures = 0; done < size;) {
    Attempt attempt(remote, append, done);
    if (std::ferror(stream.get()) != 0 || std::fflush(stream.get()) != 0) refuse_to_write(file);
    if (done > size) {
      start_over();
      refuse(remote.url, ": it is longer than the ", size, " bytes that the server announced. Run again later.");
    }
    if (done == size) break;
    if (done > furthest) failures = 0;
    furthest = std::max(furthest, done);
    if (attempt.result == CURLE_RANGE_ERROR) start_over();  // This server cannot resume.
    if (attempt.result == CURLE_RANGE_ERROR || attempt.result == CURLE_OK) attempt.result = CURLE_PARTIAL_FILE;
    pause_after(attempt, remote, ++failures);
  }
  if (!flush_to_disk(stream.get())) refuse_to_write(file);
}

void refuse_to_write(const std::filesystem::path& file) {
  refuse(file.string(), ": cannot write it: ", std::strerror(errno),
         ". Make room, or set HF_HUB_CACHE to another folder.");
}

}  // namespace examples

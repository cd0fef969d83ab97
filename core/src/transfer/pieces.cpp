#include "core/src/transfer/pieces.hpp"

#include <algorithm>
#include <exception>
#include <thread>

namespace giz::core {

void copy_pieces(Device& device, std::int64_t count, std::int64_t threads, detail::Callback<void(std::int64_t)> copy) {
  if (threads <= 1) {
    for (std::int64_t piece = 0; piece < count; ++piece) copy(piece);
    return;
  }
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr first_error;
  const auto work = [&, mode = device.thread_mode(), &stream = device.queues.current()] {
    const Choosing its_queue(stream);
    const ModeScope as_the_caller(device.backend, mode);
    try {
      for (std::int64_t piece = next++; piece < count && !failed; piece = next++) copy(piece);
    } catch (...) {
      if (!failed.exchange(true)) first_error = std::current_exception();
    }
  };

  threads = std::min({threads, most_copying_threads, std::int64_t{usable_processors()}});
  std::vector<std::thread> helpers;
  helpers.reserve(most_copying_threads);
  try {
    while (std::ssize(helpers) + 1 < threads) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace giz::core

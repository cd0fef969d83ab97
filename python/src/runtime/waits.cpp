// The GIL, and waits that Ctrl-C can end.
#include "python/src/bindings.hpp"
// After Python.h.
#include "core/src/backlog.hpp"

namespace giz::python {
namespace {

using namespace std::chrono_literals;

/// At exit Python ends a daemon thread that asks for the GIL by unwinding it, and a destructor on the way would abort
/// the process. It sleeps instead, as from Python 3.14 on it does by itself.
template <class F>
void take_gil(F take) {
  try {
    take();
  } catch (...) {
    while (true) std::this_thread::sleep_for(1h);
  }
}

}  // namespace

Unlocked::~Unlocked() {
  take_gil([this] { PyEval_RestoreThread(state_); });
}

Locked::Locked() {
  take_gil([this] { state_ = PyGILState_Ensure(); });
}

void wait_until(const std::function<bool()>& is_done) {
  // To yield on a busy host costs a whole time slice.
  for (int polls = 0; polls < 1024; ++polls)
    if (is_done()) return;
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (Clock::time_point checked = start; !is_done();) {
    const Clock::time_point now = Clock::now();
    // A sleep takes some 60 us too long, and so would show in a short wait.
    if (now - start < 2ms)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::min<Clock::duration>((now - start) / 128, 5ms));
    if (now - checked < 50ms) continue;
    checked = now;
    const Locked gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

void wait_for_queue(const Gpu& gpu) { wait_until(library::watch_backlog(gpu, library::Backlog::of_queue)); }
void wait_for_all_queues(const Gpu& gpu) { wait_until(library::watch_backlog(gpu, library::Backlog::of_device)); }

}  // namespace giz::python

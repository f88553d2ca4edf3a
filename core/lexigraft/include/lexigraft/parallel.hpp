// Long work without the GIL. Threads live only as long as one call, so a fork never inherits a pool or a held lock.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "lexigraft/kernel.hpp"

namespace lexigraft {

// Lets Ctrl-C and a progress bar into a loop that runs without the GIL. Only the thread that called from Python
// may poll, and it should do so at least every few milliseconds.
class Watch {
  using Clock = std::chrono::steady_clock;

 public:
  // `progress` is None, or takes the amount of work done so far.
  explicit Watch(nb::handle progress = nb::handle()) : progress_(progress) {}

  void poll(size_t done = 0) {
    if (Clock::now() < next_) return;
    nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals()) throw nb::python_error();
    if (progress_ && !progress_.is_none()) progress_(done);
    next_ = Clock::now() + kInterval;
  }

  // For use inside one long task of parallel_for, on any thread: throws if the work should stop.
  void check(size_t thread) {
    if (thread == 0) return poll();
    if (abandoned.load(std::memory_order_relaxed)) throw Abandoned{};
  }

  struct Abandoned {};
  std::atomic<bool> abandoned{false};

 private:
  static constexpr std::chrono::milliseconds kInterval{100};
  nb::handle progress_;
  Clock::time_point next_ = Clock::now() + kInterval;
};

// Python makes a state for a thread that takes the GIL and drops it with the GIL, and every threading.local with it.
// A worker of parallel_for that calls into Python keeps its state until it ends; one that does not, never takes the
// GIL.
class KeptThreadState {
 public:
  KeptThreadState() : gil_(PyGILState_Ensure()), state_(PyEval_SaveThread()) {}
  KeptThreadState(const KeptThreadState&) = delete;
  ~KeptThreadState() { PyEval_RestoreThread(state_), PyGILState_Release(gil_); }

  // Call this before taking the GIL to run a stage's Python.
  static void keep() {
    if (slot && !*slot) slot->emplace();
  }

  static inline thread_local std::optional<KeptThreadState>* slot = nullptr;

 private:
  PyGILState_STATE gil_;
  PyThreadState* state_;
};

// Calls work(task, thread) for each task below `tasks`, handing them out in order; thread 0 is the caller, which has
// released the GIL. After an exception no more tasks start, and that of the earliest task is thrown.
template <class Work>
void parallel_for(size_t tasks, size_t threads, Watch& watch, Work work) {
  threads = std::max<size_t>(1, std::min(threads, tasks));
  std::atomic<size_t> next{0};
  std::vector<std::pair<size_t, std::exception_ptr>> errors(threads, {SIZE_MAX, nullptr});
  std::mutex mutex;
  std::condition_variable finished;
  size_t done = 0;
  auto attempt = [&](size_t task, size_t thread, auto action) {
    try {
      action();
    } catch (const Watch::Abandoned&) {
    } catch (...) {
      errors[thread] = {task, std::current_exception()};
      next = tasks;
      if (thread == 0) watch.abandoned = true;
    }
  };
  auto run = [&](size_t thread) {
    std::optional<KeptThreadState> state;
    if (thread != 0) KeptThreadState::slot = &state;
    for (size_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;)
      attempt(task, thread, [&] {
        work(task, thread);
        if (thread == 0) watch.poll(task);
      });
    if (thread != 0) state.reset(), KeptThreadState::slot = nullptr;
    std::lock_guard lock(mutex);
    ++done, finished.notify_one();
  };
  std::vector<std::thread> pool;
  pool.reserve(threads);
  try {
    for (size_t thread = 1; thread < threads; ++thread) pool.emplace_back(run, thread);
  } catch (const std::system_error&) {
    // The system has no more threads to give; those that started share the work.
  }
  run(0);
  auto all_done = [&] {
    std::unique_lock lock(mutex);
    return finished.wait_for(lock, std::chrono::milliseconds(20), [&] { return done > pool.size(); });
  };
  while (!watch.abandoned && !all_done()) attempt(tasks, 0, [&] { watch.poll(tasks); });
  for (std::thread& thread : pool) thread.join();
  auto* first = &errors[0];
  for (auto& error : errors)
    if (error.first < first->first) first = &error;
  if (first->second) std::rethrow_exception(first->second);
}

}  // namespace lexigraft

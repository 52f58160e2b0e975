#ifndef MIRRORFEED_STRATEGY_BACKOFF_H_
#define MIRRORFEED_STRATEGY_BACKOFF_H_

#include <algorithm>
#include <chrono>
#include <stop_token>
#include <thread>

#include "base/interface/mutex.h"

namespace mirrorfeed::internal {

using Clock = std::chrono::steady_clock;

// Returns false if it was stopped.
inline bool SleepUnlessStopped(Clock::duration time,
                               const std::stop_token& stop) {
  const Clock::time_point deadline =
      Clock::now() + std::min<Clock::duration>(time, std::chrono::years(1));
  Mutex mutex;
  CondVar stopped;
  const WakeOnStop wake(stop, mutex, stopped);
  const MutexLock lock(mutex);
  while (!stop.stop_requested() && stopped.WaitUntil(mutex, deadline)) continue;
  return !stop.stop_requested();
}

// Paces a loop that polls: it spins while the answer may be near, and then
// sleeps for a small part of what it has waited.
class Backoff {
 public:
  Clock::duration waited() const { return Clock::now() - start_; }

  void Pause() const {
    constexpr std::chrono::microseconds kSpinTime{200};
    constexpr std::chrono::milliseconds kLongestSleep{5};
    if (const Clock::duration so_far = waited(); so_far < kSpinTime) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(
          std::min<Clock::duration>(so_far / 16, kLongestSleep));
    }
  }

 private:
  Clock::time_point start_ = Clock::now();
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_BACKOFF_H_

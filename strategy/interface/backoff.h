#ifndef MIRRORFEED_STRATEGY_BACKOFF_H_
#define MIRRORFEED_STRATEGY_BACKOFF_H_

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace mirrorfeed::internal {

using Clock = std::chrono::steady_clock;

// Returns whether it has slept so long.
inline bool SleepUnlessStopped(Clock::duration time,
                               const std::stop_token& stop) {
  std::mutex unused;
  std::unique_lock lock(unused);
  std::condition_variable_any().wait_for(
      lock, stop, std::min<Clock::duration>(time, std::chrono::years(1)),
      [] { return false; });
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

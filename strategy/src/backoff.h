#ifndef MIRRORFEED_STRATEGY_SRC_BACKOFF_H_
#define MIRRORFEED_STRATEGY_SRC_BACKOFF_H_

#include <algorithm>
#include <chrono>

namespace mirrorfeed::internal {

using Clock = std::chrono::steady_clock;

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

#endif  // MIRRORFEED_STRATEGY_SRC_BACKOFF_H_

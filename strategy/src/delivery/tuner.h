// Settings that follow what a feed measures. None of them shows in its results.

#ifndef MIRRORFEED_STRATEGY_DELIVERY_TUNER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_TUNER_H_

#include <chrono>
#include <cstdint>

#include "strategy/src/profile/counters.h"

namespace mirrorfeed::internal {

class Tuner {
 public:
  // Long enough to hold several steps of most trainers.
  static constexpr std::chrono::milliseconds kWindow{250};

  // What the settings stay within.
  struct Range {
    int64_t least;
    int64_t most;
  };

  Tuner(Range threads, Range slots)
      : thread_range_(threads),
        max_slots_(slots.most),
        threads_(threads.most),
        slots_(slots.least) {}

  // Takes in the counters of a window.
  void Observe(const Counters& window);

  // Enough to keep pace, so that the other cores are the trainer's.
  int64_t threads_when_ahead() const { return threads_; }
  // All of them, as soon as the trainer gains on the feed.
  int64_t ThreadsFor(int64_t ready_slots) const {
    return 2 * (ready_slots + 1) >= slots_ && ready_slots > 0
               ? threads_
               : thread_range_.most;
  }

  int64_t slots() const { return slots_; }

 private:
  const Range thread_range_;
  const int64_t max_slots_;
  int64_t threads_;
  int64_t slots_;
  int uneven_windows_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_TUNER_H_

#include "strategy/src/delivery/tuner.h"

#include <algorithm>
#include <cmath>

namespace mirrorfeed::internal {

void Tuner::Observe(const Counters& window) {
  const double waiting =
      window.SecondsOf(Meter::kTrainerWaits) / window.seconds();
  const double resting =
      window.SecondsOf(Meter::kRingIsFull) / window.seconds();
  const bool keeps_up = waiting < 0.02;

  constexpr double kHeadroom = 1.5;
  const auto needed = static_cast<int64_t>(
      std::ceil(kHeadroom * window.BusySeconds() / window.seconds()));
  threads_ = keeps_up
                 ? std::clamp(needed, thread_range_.least, thread_range_.most)
                 : thread_range_.most;

  // If each side waits for the other in turn, one of them works in bursts,
  // which a deeper ring evens out. Once may be chance, such as a checkpoint.
  if (keeps_up || resting < 0.1) {
    uneven_windows_ = 0;
  } else if (++uneven_windows_ >= 2) {
    slots_ = std::min(slots_ + (slots_ + 1) / 2, max_slots_);
  }
}

}  // namespace mirrorfeed::internal

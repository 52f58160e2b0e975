// From a feed's counters to its Profile.

#ifndef MIRRORFEED_STRATEGY_SRC_FEED_PROFILER_H_
#define MIRRORFEED_STRATEGY_SRC_FEED_PROFILER_H_

#include "mirrorfeed/profile.h"
#include "strategy/src/feed/blueprint.h"
#include "strategy/src/feed/readings.h"
#include "strategy/src/feed/ring.h"

namespace mirrorfeed::internal {

// Gives each stage of the plan, and each function that is fused into one, a
// meter.
void AddMeters(const Blueprint& blueprint);

// All but the steps and the threads. It covers the time since `last`, which it
// brings up to date.
Profile TakeProfile(const Ring& ring, Readings& last);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_FEED_PROFILER_H_

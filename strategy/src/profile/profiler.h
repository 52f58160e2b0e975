// From a feed's counters to its Profile.

#ifndef MIRRORFEED_STRATEGY_PROFILE_PROFILER_H_
#define MIRRORFEED_STRATEGY_PROFILE_PROFILER_H_

#include "mirrorfeed/profile.h"
#include "strategy/src/plan/physical_plan.h"
#include "strategy/src/profile/counters.h"

namespace mirrorfeed::internal {

// Gives each stage of the plan, and each function that is fused into one, a
// meter.
void AddMeters(const PhysicalPlan& plan);

// All but the steps, the slots and the threads, for the time that `counters`
// cover. The timeline counts from `start_time`.
Profile TakeProfile(const PhysicalPlan& plan, const Counters& counters,
                    Clock::time_point start_time);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PROFILE_PROFILER_H_

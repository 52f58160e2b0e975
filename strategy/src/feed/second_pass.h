#ifndef MIRRORFEED_STRATEGY_SRC_FEED_SECOND_PASS_H_
#define MIRRORFEED_STRATEGY_SRC_FEED_SECOND_PASS_H_

#include "absl/status/status.h"
#include "strategy/src/feed/blueprint.h"
#include "strategy/src/feed/slot.h"

namespace mirrorfeed::internal {

// Puts the late fields of a filled slot into their final form: flat, through
// the per-replica functions, and cut into the cores' tiles. If a function
// fails, the slot ends before that step.
absl::Status RunSecondPass(const Blueprint& blueprint, Slot& slot);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_FEED_SECOND_PASS_H_

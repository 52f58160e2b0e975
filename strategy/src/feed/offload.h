#ifndef MIRRORFEED_STRATEGY_SRC_FEED_OFFLOAD_H_
#define MIRRORFEED_STRATEGY_SRC_FEED_OFFLOAD_H_

#include "absl/status/status.h"
#include "strategy/src/feed/blueprint.h"

namespace mirrorfeed::internal {

// Moves the functions that widen staged fields, and decoding that asks for it,
// from the steps to the routes. The plan says what has moved, and why any such
// decoding has not.
absl::Status OffloadFunctions(Blueprint& blueprint);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_FEED_OFFLOAD_H_

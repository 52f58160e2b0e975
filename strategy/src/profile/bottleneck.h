// Telling from the counters what limits a feed.

#ifndef MIRRORFEED_STRATEGY_PROFILE_BOTTLENECK_H_
#define MIRRORFEED_STRATEGY_PROFILE_BOTTLENECK_H_

#include <span>
#include <string>

#include "mirrorfeed/profile.h"
#include "strategy/src/profile/counters.h"

namespace mirrorfeed::internal {

// `names` are the meters', and `threads` is the most that the feed may use.
Profile::Bottleneck FindBottleneck(const Counters& counters,
                                   std::span<const std::string> names,
                                   int64_t threads);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PROFILE_BOTTLENECK_H_

#include "strategy/src/checkpoint/position.h"

#include <string_view>

#include "sharding/interface/names.h"

namespace mirrorfeed::internal {

const FeedPosition& PartFor(const Position& position, int64_t worker) {
  for (const FeedPosition& part : position.parts()) {
    if (part.identity->worker == worker) return part;
  }
  return position.parts()[0];
}

AutoShardPolicy PolicyOf(const Position& position) {
  using enum AutoShardPolicy;
  const std::string_view sharding =
      position.parts()[0].identity->fingerprint.ValueOf(kShardingFact);
  for (const AutoShardPolicy policy : {kFile, kHint, kOff}) {
    if (sharding.starts_with(AutoShardPolicyName(policy))) return policy;
  }
  return kData;
}

}  // namespace mirrorfeed::internal

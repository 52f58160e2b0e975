#include "strategy/src/checkpoint/position.h"

#include <algorithm>
#include <string_view>

#include "base/interface/arithmetic.h"
#include "sharding/interface/names.h"

namespace mirrorfeed {
namespace internal {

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

}  // namespace internal

int64_t Position::epoch() const { return parts()[0].checkpoint.epoch; }
int64_t Position::step() const { return parts()[0].checkpoint.step; }

std::vector<int64_t> Position::taken() const {
  std::vector<int64_t> sums(parts()[0].taken().size());
  for (const internal::FeedPosition& part : parts()) {
    const std::vector<int64_t> own = part.taken();
    if (own.size() != sums.size()) return {};
    std::ranges::transform(sums, own, sums.begin(), internal::SaturatingAdd);
  }
  return sums;
}

std::vector<Position::Info> Position::Inspect() const {
  std::vector<Info> infos;
  for (const internal::FeedPosition& part : parts()) {
    infos.push_back({part.identity->worker, part.taken(),
                     part.identity->fingerprint.Facts()});
  }
  return infos;
}

}  // namespace mirrorfeed

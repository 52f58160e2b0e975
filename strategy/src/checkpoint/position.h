#ifndef MIRRORFEED_STRATEGY_CHECKPOINT_POSITION_H_
#define MIRRORFEED_STRATEGY_CHECKPOINT_POSITION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/position.h"
#include "mirrorfeed/workers.h"
#include "runtime/interface/graph/drawn_seeds.h"
#include "runtime/interface/graph/fingerprint.h"
#include "runtime/interface/graph/sequencer.h"
#include "runtime/interface/graph/source_samples.h"

namespace mirrorfeed::internal {

// The subject of the fact that names the policy.
inline constexpr std::string_view kShardingFact = "the sharding";

// What a position means something for.
struct FeedIdentity {
  // Whose data it is; -1 where all workers follow one order.
  int64_t worker = -1;
  DrawnSeeds seeds;
  Fingerprint fingerprint;
  // Like the count of random maps, but not in the states of 0.1.0.
  std::optional<int64_t> lookaheads = std::nullopt;
  SourceSamples samples;
};

struct FeedPosition {
  std::vector<int64_t> taken() const {
    return checkpoint.taken != nullptr ? *checkpoint.taken
                                       : std::vector<int64_t>();
  }

  std::shared_ptr<const FeedIdentity> identity;
  Checkpoint checkpoint;
};

// That worker's, or else the first.
const FeedPosition& PartFor(const Position& position, int64_t worker);

// The policy that it was saved under, which is kData for a single worker.
AutoShardPolicy PolicyOf(const Position& position);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CHECKPOINT_POSITION_H_

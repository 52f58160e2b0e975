#ifndef MIRRORFEED_SHARDING_RANK_GRID_H_
#define MIRRORFEED_SHARDING_RANK_GRID_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "mirrorfeed/parallel_ranks.h"
#include "sharding/interface/auto_shard.h"

namespace mirrorfeed::internal {

// A worker's place in the grid of data, tensor, context and pipeline ranks.
struct RankGrid {
  // The arguments are as in StrategyOptions.
  static absl::StatusOr<RankGrid> Place(const Worker& worker, int64_t tensor,
                                        int64_t context, int64_t pipeline,
                                        std::string_view order);

  // Whether it speaks for its data rank, where rows must be counted once.
  bool is_leader() const {
    return ranks.tensor.rank + ranks.context.rank + ranks.pipeline.rank == 0;
  }

  ParallelRanks ranks;
  // The first worker that has its data rank.
  int64_t leader = 0;
  // The axes of several ranks, the fastest first, such as "tp 2, dp 4".
  std::string axes;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_RANK_GRID_H_

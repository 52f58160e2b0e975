// Where a worker stands when a replica spans several processes. Plain values.

#ifndef MIRRORFEED_PARALLEL_RANKS_H_
#define MIRRORFEED_PARALLEL_RANKS_H_

#include <cstdint>

namespace mirrorfeed {

struct ParallelRank {
  bool operator==(const ParallelRank&) const = default;

  int64_t rank = 0;
  int64_t size = 1;
};

// Workers with one data rank get the same rows. The sizes multiply to the
// number of workers.
struct ParallelRanks {
  bool operator==(const ParallelRanks&) const = default;

  int64_t workers_per_replica() const {
    return tensor.size * context.size * pipeline.size;
  }

  ParallelRank data;
  ParallelRank tensor;
  ParallelRank context;
  ParallelRank pipeline;
};

// What context rank r of C gets of each sequence.
enum class ContextSplit : uint8_t {
  // Chunks r and 2C - 1 - r of 2C, as in Megatron. That evens out the work of
  // causal attention.
  kZigzag,
  // Chunk r of C.
  kContiguous,
  // All of it, for a trainer that cuts sequences itself.
  kNone,
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_PARALLEL_RANKS_H_

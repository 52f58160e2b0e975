#ifndef MIRRORFEED_SHARDING_REPLICA_SPLIT_H_
#define MIRRORFEED_SHARDING_REPLICA_SPLIT_H_

#include <algorithm>
#include <cstdint>
#include <span>

namespace mirrorfeed::internal {

// A replica's rows of a global batch.
struct Share {
  int64_t first = 0;
  int64_t count = 0;
  // The first dimension of its tensors: `count`, and then any padding.
  int64_t padded = 0;
};

struct ReplicaSplit {
  int64_t replicas = 1;
  int64_t pad_to = 0;
  // The replicas of earlier workers, which count among `replicas`.
  int64_t replicas_before = 0;

  // For a replica of this worker.
  Share ShareOf(int64_t replica, int64_t rows) const {
    replica += replicas_before;
    const int64_t each = rows / replicas;
    const int64_t extra = rows % replicas;
    const int64_t count = each + (replica < extra ? 1 : 0);
    return {.first = replica * each + std::min(replica, extra),
            .count = count,
            .padded = std::max(count, pad_to)};
  }

  // The same for a batch that may have `ends`; see Table::share_ends. The share
  // after the last starts at the batch's end.
  Share ShareOf(int64_t replica, int64_t rows,
                std::span<const int64_t> ends) const {
    if (std::ssize(ends) != replicas || ends.back() != rows)
      return ShareOf(replica, rows);
    replica += replicas_before;
    const int64_t first = replica == 0 ? 0 : ends[replica - 1];
    const int64_t count = replica < replicas ? ends[replica] - first : 0;
    return {.first = first, .count = count, .padded = std::max(count, pad_to)};
  }
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_REPLICA_SPLIT_H_

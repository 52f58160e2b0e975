#ifndef MIRRORFEED_STRATEGY_STRATEGY_STATE_H_
#define MIRRORFEED_STRATEGY_STRATEGY_STATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/caching_allocator.h"
#include "devices/interface/device.h"
#include "mirrorfeed/strategy.h"
#include "runtime/interface/executor/executor.h"
#include "sharding/interface/auto_shard.h"
#include "sharding/interface/rank_grid.h"
#include "strategy/src/abort_signal.h"
#include "strategy/src/cluster/cluster.h"
#include "strategy/src/cluster/stop_vote.h"

namespace mirrorfeed::internal {

class Collectives;

// What a MirroredStrategy shares with its feeds and their steps.
struct StrategyState {
  // A device and the replica cores on it, whose tensors travel in one copy.
  struct DeviceGroup {
    DevicePtr device;
    std::vector<int> replica_cores;
  };
  // One core of one replica.
  struct ReplicaCore {
    size_t group;
    std::unique_ptr<Stream> stream;
    // For the copies of tensors that the trainer keeps.
    std::unique_ptr<CachingAllocator> allocator;
  };

  int replicas() const {
    return static_cast<int>(replica_cores.size()) / cores;
  }
  int ReplicaCoreIndex(int replica, int core) const {
    return replica * cores + core;
  }
  Device& DeviceOf(int replica_core) const {
    return *groups[replica_cores[replica_core].group].device;
  }

  // Among the replicas of all workers.
  int64_t all_replicas() const { return worker.count * replicas(); }
  int64_t first_replica() const { return worker.index * replicas(); }
  std::optional<int> OwnReplica(int64_t among_all) const {
    if (among_all / replicas() != worker.index) return std::nullopt;
    return among_all % replicas();
  }

  // This worker as sharding sees it: all that have one data rank are one.
  Worker data_worker() const {
    return {grid.ranks.data.size, grid.ranks.data.rank, worker.is_in_cluster};
  }

  // Whether this process is a child of the one that has its threads.
  bool is_forked() const { return !abort_signal.process().is_current(); }

  absl::Status Synchronize() const;
  // A trainer on the host reads at once, not through the streams.
  absl::Status SettleOnHost() const {
    return DeviceOf(0).is_host() ? Synchronize() : absl::OkStatus();
  }
  // In a cluster, an error of one worker ends all, or they would wait for it.
  absl::Status FailCluster(const absl::Status& error) const {
    return cluster != nullptr ? abort_signal.Raise(error) : error;
  }

  int cores = 1;  // Of each replica.
  Worker worker;
  RankGrid grid;
  Clock::duration time_limit = {};
  int64_t host_memory = 0;      // Or its cgroup's.
  int64_t share_of_memory = 0;  // Among the workers of its host.
  mutable AbortSignal abort_signal;
  std::unique_ptr<Cluster> cluster;  // Null if there is none.
  StopVote stop_vote;
  std::vector<DeviceGroup> groups;
  std::vector<ReplicaCore> replica_cores;
  std::unique_ptr<Executor> executor;
  bool threads_are_auto = false;
  std::shared_ptr<Collectives> collectives;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_STRATEGY_STATE_H_

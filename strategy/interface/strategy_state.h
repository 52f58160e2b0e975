#ifndef MIRRORFEED_STRATEGY_STRATEGY_STATE_H_
#define MIRRORFEED_STRATEGY_STRATEGY_STATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/device.h"
#include "mirrorfeed/strategy.h"
#include "runtime/interface/executor/executor.h"
#include "sharding/interface/auto_shard.h"
#include "strategy/interface/abort_signal.h"
#include "strategy/interface/cluster/cluster.h"
#include "strategy/interface/cluster/stop_vote.h"

namespace mirrorfeed::internal {

class Collectives;

// What a MirroredStrategy shares with its feeds and their steps.
struct Mirror {
  // A device and the members on it, whose tensors travel in one copy.
  struct Lane {
    DevicePtr device;
    std::vector<int> members;
  };
  // One core of one replica.
  struct Member {
    size_t lane;
    std::unique_ptr<Stream> stream;
  };

  int replicas() const { return static_cast<int>(members.size()) / cores; }
  int MemberOf(int replica, int core) const { return replica * cores + core; }
  Device& DeviceOf(int member) const {
    return *lanes[members[member].lane].device;
  }

  // Among the replicas of all workers.
  int64_t all_replicas() const { return worker.count * replicas(); }
  int64_t first_replica() const { return worker.index * replicas(); }
  std::optional<int> OwnReplica(int64_t among_all) const {
    if (among_all / replicas() != worker.index) return std::nullopt;
    return among_all % replicas();
  }

  // Whether this process is a child of the one that has its threads.
  bool is_forked() const { return !alarm.process().is_current(); }

  absl::Status Synchronize() const;
  // A trainer on the host reads at once, not through the streams.
  absl::Status SettleOnHost() const {
    return DeviceOf(0).is_host() ? Synchronize() : absl::OkStatus();
  }
  // In a cluster, an error of one worker ends all, or they would wait for it.
  absl::Status FailCluster(const absl::Status& error) const {
    return cluster != nullptr ? alarm.Raise(error) : error;
  }

  int cores = 1;  // Of each replica.
  Worker worker;
  Clock::duration time_limit = {};
  int64_t share_of_memory = 0;  // Among the workers of its host.
  mutable Alarm alarm;
  std::unique_ptr<Cluster> cluster;  // Null if there is none.
  StopVote stop_vote;
  std::vector<Lane> lanes;
  std::vector<Member> members;
  std::unique_ptr<Executor> executor;
  bool threads_are_auto = false;
  std::shared_ptr<Collectives> collectives;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_STRATEGY_STATE_H_

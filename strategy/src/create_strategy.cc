#include "strategy/interface/create_strategy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/access.h"
#include "base/interface/errors.h"
#include "devices/interface/machine.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/fingerprint.h"
#include "strategy/src/cluster/host_share.h"
#include "strategy/src/collectives/collectives.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kMaxReplicas = 4096;
constexpr int64_t kMaxThreads = 1024;

absl::StatusOr<int> Resolve(std::string_view name, int64_t value,
                            int64_t automatic, int64_t most) {
  if (value == kAuto) return std::min(automatic, most);
  if (value >= 1 && value <= most) return value;
  return InvalidArgument(name, " must be auto or from 1 to ", most, ", got ",
                         value);
}

absl::Status AddReplicaCores(const StrategyOptions& options,
                             const std::vector<DevicePtr>& devices,
                             StrategyState& strategy) {
  const std::vector<CUstream_st*>& streams = options.streams;
  const int64_t cores = options.cores_per_replica;
  if (cores < 1 || cores > kMaxReplicas)
    return InvalidArgument("cores_per_replica must be from 1 to ", kMaxReplicas,
                           ", got ", cores);
  strategy.cores = static_cast<int>(cores);
  const int64_t places =
      streams.empty() ? std::ssize(devices) : std::ssize(streams);
  MF_ASSIGN_OR_RETURN(
      const int replicas,
      Resolve("replicas", options.replicas,
              std::max<int64_t>(places / cores, 1), kMaxReplicas / cores));
  const int64_t replica_cores = replicas * cores;
  if (!streams.empty() && std::ssize(streams) != replica_cores) {
    return InvalidArgument("there must be a stream for each of the ",
                           replica_cores, cores > 1 ? " cores" : " replicas",
                           ", got ", streams.size());
  }
  std::vector<StrategyState::DeviceGroup>& groups = strategy.groups;
  for (int replica_core = 0; replica_core < replica_cores; ++replica_core) {
    const DevicePtr& device = devices[replica_core % devices.size()];
    const size_t group =
        std::ranges::find(groups, device, &StrategyState::DeviceGroup::device) -
        groups.begin();
    if (group == groups.size()) groups.push_back({.device = device});
    groups[group].replica_cores.push_back(replica_core);
    MF_ASSIGN_OR_RETURN(
        std::unique_ptr<Stream> stream,
        Annotate(Concat("replica ", replica_core / cores),
                 streams.empty() ? device->CreateStream()
                                 : device->Borrow(streams[replica_core])));
    auto allocator = std::make_unique<CachingAllocator>(*device, *stream);
    strategy.replica_cores.push_back(
        {group, std::move(stream), std::move(allocator)});
  }
  return absl::OkStatus();
}

// Returns what all workers must have alike.
absl::StatusOr<Fingerprint> Initialize(const StrategyOptions& options,
                                       const std::vector<DevicePtr>& devices,
                                       const HostSharing& sharing,
                                       StrategyState& strategy) {
  MF_ASSIGN_OR_RETURN(
      strategy.grid,
      RankGrid::Place(strategy.worker, options.tensor_parallel,
                      options.context_parallel, options.pipeline_parallel,
                      options.rank_order));
  MF_RETURN_IF_ERROR(AddReplicaCores(options, devices, strategy));
  MF_ASSIGN_OR_RETURN(
      const int threads,
      Resolve("threads", options.threads, AvailableCpus(sharing), kMaxThreads));
  strategy.executor = std::make_unique<Executor>(threads);
  strategy.threads_are_auto = options.threads == kAuto;
  strategy.host_memory = AvailableMemory({});
  strategy.share_of_memory = AvailableMemory(sharing);
  strategy.collectives = std::make_shared<Collectives>(strategy);
  if (!options.communicators.empty())
    MF_RETURN_IF_ERROR(strategy.collectives->Adopt(options.communicators));
  std::vector<size_t> groups;
  for (const StrategyState::ReplicaCore& replica_core : strategy.replica_cores)
    groups.push_back(replica_core.group);
  Fingerprint fingerprint;
  fingerprint.Add("the back end",
                  strategy.DeviceOf(0).is_host() ? "host" : "cuda");
  fingerprint.Add("replicas", Concat(strategy.replicas()));
  fingerprint.Add("cores_per_replica", Concat(strategy.cores));
  fingerprint.Add("the grid of ranks", strategy.grid.axes);
  fingerprint.Add("the order of the replicas' devices",
                  absl::StrJoin(groups, " "));
  fingerprint.Add("the number of NCCL communicators",
                  Concat(options.communicators.size()));
  return fingerprint;
}

}  // namespace

absl::StatusOr<std::shared_ptr<StrategyState>> CreateStrategyState(
    const StrategyOptions& options, const std::vector<DevicePtr>& devices) {
  MF_ASSIGN_OR_RETURN(Launch launch, Launch::Find(options));
  return CreateStrategyState(options, devices, std::move(launch));
}

absl::StatusOr<std::shared_ptr<StrategyState>> CreateStrategyState(
    const StrategyOptions& options, std::vector<DevicePtr> devices,
    Launch launch) {
  MF_RETURN_IF_ERROR(launch.worker.Validate());

  auto strategy = MakeSharedInProcess<StrategyState>();
  strategy->worker = launch.worker;
  strategy->time_limit = options.time_limit;
  HostShare share = HostShare::Infer(launch.local, devices);
  if (launch.world != nullptr) {
    strategy->worker.is_in_cluster = true;
    MF_ASSIGN_OR_RETURN(strategy->cluster,
                        Cluster::Join(*launch.world, options.time_limit,
                                      strategy->abort_signal));
    MF_ASSIGN_OR_RETURN(share,
                        HostShare::Ask(strategy->cluster->control(), devices));
  }
  // A list is the trainer's own choice.
  if (options.devices.size() == 1) devices = share.OwnPartOf(devices);
  const absl::StatusOr<Fingerprint> initialized =
      Initialize(options, devices, share.sharing, *strategy);
  MF_RETURN_IF_ERROR(strategy->cluster != nullptr
                         ? strategy->cluster->control().Compare(
                               initialized, "the other workers' strategies")
                         : initialized.status());
  return strategy;
}

absl::StatusOr<MirroredStrategy> CreateStrategy(const StrategyOptions& options,
                                                std::vector<DevicePtr> devices,
                                                Launch launch) {
  MF_ASSIGN_OR_RETURN(
      auto state,
      CreateStrategyState(options, std::move(devices), std::move(launch)));
  return Access::Make<MirroredStrategy>(std::move(state));
}

}  // namespace mirrorfeed::internal

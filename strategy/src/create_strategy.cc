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
#include "strategy/interface/strategy_state.h"
#include "strategy/src/cluster/host_share.h"
#include "strategy/src/collectives/collectives.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kMostReplicas = 4096;
constexpr int64_t kMostThreads = 1024;

absl::StatusOr<int> Resolve(std::string_view name, int64_t value,
                            int64_t automatic, int64_t most) {
  if (value == kAuto) return std::min(automatic, most);
  if (value >= 1 && value <= most) return value;
  return InvalidArgument(name, " must be auto or from 1 to ", most, ", got ",
                         value);
}

absl::Status AddMembers(const StrategyOptions& options,
                        const std::vector<DevicePtr>& devices, Mirror& mirror) {
  const std::vector<CUstream_st*>& streams = options.streams;
  const int64_t cores = options.cores_per_replica;
  if (cores < 1 || cores > kMostReplicas)
    return InvalidArgument("cores_per_replica must be from 1 to ",
                           kMostReplicas, ", got ", cores);
  mirror.cores = static_cast<int>(cores);
  const int64_t places =
      streams.empty() ? std::ssize(devices) : std::ssize(streams);
  MF_ASSIGN_OR_RETURN(
      const int replicas,
      Resolve("replicas", options.replicas,
              std::max<int64_t>(places / cores, 1), kMostReplicas / cores));
  const int64_t members = replicas * cores;
  if (!streams.empty() && std::ssize(streams) != members) {
    return InvalidArgument("there must be a stream for each of the ", members,
                           cores > 1 ? " cores" : " replicas", ", got ",
                           streams.size());
  }
  std::vector<Mirror::Lane>& lanes = mirror.lanes;
  for (int member = 0; member < members; ++member) {
    const DevicePtr& device = devices[member % devices.size()];
    const size_t lane =
        std::ranges::find(lanes, device, &Mirror::Lane::device) - lanes.begin();
    if (lane == lanes.size()) lanes.push_back({.device = device});
    lanes[lane].members.push_back(member);
    MF_ASSIGN_OR_RETURN(
        std::unique_ptr<Stream> stream,
        Within(Concat("replica ", member / cores),
               streams.empty() ? device->CreateStream()
                               : device->Borrow(streams[member])));
    mirror.members.push_back({lane, std::move(stream)});
  }
  return absl::OkStatus();
}

// Returns what all workers must have alike.
absl::StatusOr<Fingerprint> Equip(const StrategyOptions& options,
                                  const std::vector<DevicePtr>& devices,
                                  const Tenants& tenants, Mirror& mirror) {
  MF_RETURN_IF_ERROR(AddMembers(options, devices, mirror));
  MF_ASSIGN_OR_RETURN(const int threads,
                      Resolve("threads", options.threads,
                              AvailableCpus(tenants), kMostThreads));
  mirror.executor = std::make_unique<Executor>(threads);
  mirror.threads_are_auto = options.threads == kAuto;
  mirror.share_of_memory = AvailableMemory(tenants);
  mirror.collectives = std::make_shared<Collectives>(mirror);
  if (!options.communicators.empty())
    MF_RETURN_IF_ERROR(mirror.collectives->Adopt(options.communicators));
  std::vector<size_t> lanes;
  for (const Mirror::Member& member : mirror.members)
    lanes.push_back(member.lane);
  Fingerprint fingerprint;
  fingerprint.Add("the back end",
                  mirror.DeviceOf(0).is_host() ? "host" : "cuda");
  fingerprint.Add("replicas", Concat(mirror.replicas()));
  fingerprint.Add("cores_per_replica", Concat(mirror.cores));
  fingerprint.Add("the order of the replicas' devices",
                  absl::StrJoin(lanes, " "));
  fingerprint.Add("the number of NCCL communicators",
                  Concat(options.communicators.size()));
  return fingerprint;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Mirror>> CreateMirror(
    const StrategyOptions& options, const std::vector<DevicePtr>& devices) {
  MF_ASSIGN_OR_RETURN(Launch launch, Launch::Find(options));
  return CreateMirror(options, devices, std::move(launch));
}

absl::StatusOr<std::shared_ptr<Mirror>> CreateMirror(
    const StrategyOptions& options, std::vector<DevicePtr> devices,
    Launch launch) {
  MF_RETURN_IF_ERROR(launch.worker.Validate());

  auto mirror = MakeSharedInProcess<Mirror>();
  mirror->worker = launch.worker;
  mirror->time_limit = options.time_limit;
  HostShare share = HostShare::Infer(launch.local, devices);
  if (launch.world != nullptr) {
    mirror->worker.is_in_cluster = true;
    MF_ASSIGN_OR_RETURN(
        mirror->cluster,
        Cluster::Join(*launch.world, options.time_limit, mirror->alarm));
    MF_ASSIGN_OR_RETURN(share,
                        HostShare::Ask(mirror->cluster->control(), devices));
  }
  // A list is the trainer's own choice.
  if (options.devices.size() == 1) devices = share.OwnPartOf(devices);
  const absl::StatusOr<Fingerprint> equipped =
      Equip(options, devices, share.tenants, *mirror);
  MF_RETURN_IF_ERROR(mirror->cluster != nullptr
                         ? mirror->cluster->control().Compare(
                               equipped, "the other workers' strategies")
                         : equipped.status());
  return mirror;
}

absl::StatusOr<MirroredStrategy> CreateStrategy(const StrategyOptions& options,
                                                std::vector<DevicePtr> devices,
                                                Launch launch) {
  MF_ASSIGN_OR_RETURN(
      auto state, CreateMirror(options, std::move(devices), std::move(launch)));
  return Access::Make<MirroredStrategy>(std::move(state));
}

}  // namespace mirrorfeed::internal

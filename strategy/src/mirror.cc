#include "strategy/src/mirror.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <utility>

#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/executor/available_cpus.h"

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

}  // namespace

absl::StatusOr<std::shared_ptr<Mirror>> Mirror::Create(
    const StrategyOptions& options, const std::vector<DevicePtr>& devices) {
  const std::vector<CUstream_st*>& streams = options.streams;
  const Worker worker = {options.workers, options.worker_index};
  MF_RETURN_IF_ERROR(worker.Validate());
  const int64_t cores = options.cores_per_replica;
  if (cores < 1 || cores > kMostReplicas)
    return InvalidArgument("cores_per_replica must be from 1 to ",
                           kMostReplicas, ", got ", cores);
  MF_ASSIGN_OR_RETURN(
      const int replicas,
      Resolve("replicas", options.replicas,
              std::max<int64_t>((streams.empty() ? std::ssize(devices)
                                                 : std::ssize(streams)) /
                                    cores,
                                1),
              kMostReplicas / cores));
  MF_ASSIGN_OR_RETURN(
      const int threads,
      Resolve("threads", options.threads, AvailableCpus(), kMostThreads));
  const int64_t members = replicas * cores;
  if (!streams.empty() && std::ssize(streams) != members) {
    return InvalidArgument("there must be a stream for each of the ", members,
                           cores > 1 ? " cores" : " replicas", ", got ",
                           streams.size());
  }

  auto mirror =
      std::make_shared<Mirror>(Mirror{static_cast<int>(cores), worker});
  std::vector<Lane>& lanes = mirror->lanes;
  for (int member = 0; member < members; ++member) {
    const DevicePtr& device = devices[member % devices.size()];
    const size_t lane =
        std::ranges::find(lanes, device, &Lane::device) - lanes.begin();
    if (lane == lanes.size()) lanes.push_back({.device = device});
    lanes[lane].members.push_back(member);
    MF_ASSIGN_OR_RETURN(
        std::unique_ptr<Stream> stream,
        Within(Concat("replica ", member / cores),
               streams.empty() ? device->CreateStream()
                               : device->Borrow(streams[member])));
    mirror->members.push_back({lane, std::move(stream)});
  }
  mirror->executor = std::make_unique<Executor>(threads);
  return mirror;
}

}  // namespace mirrorfeed::internal

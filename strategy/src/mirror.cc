#include "strategy/src/mirror.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "base/src/errors.h"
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
  MF_ASSIGN_OR_RETURN(
      const int replicas,
      Resolve("replicas", options.replicas,
              streams.empty() ? std::ssize(devices) : std::ssize(streams),
              kMostReplicas));
  MF_ASSIGN_OR_RETURN(
      const int threads,
      Resolve("threads", options.threads, AvailableCpus(), kMostThreads));
  if (!streams.empty() && std::ssize(streams) != replicas) {
    return InvalidArgument("there must be a stream for each of the ", replicas,
                           " replicas, got ", streams.size());
  }

  auto mirror = std::make_shared<Mirror>();
  std::vector<Lane>& lanes = mirror->lanes;
  for (int replica = 0; replica < replicas; ++replica) {
    const DevicePtr& device = devices[replica % devices.size()];
    const size_t lane =
        std::ranges::find(lanes, device, &Lane::device) - lanes.begin();
    if (lane == lanes.size()) lanes.push_back({.device = device});
    lanes[lane].replicas.push_back(replica);
    MF_ASSIGN_OR_RETURN(
        std::unique_ptr<Stream> stream,
        Within(Concat("replica ", replica),
               streams.empty() ? device->CreateStream()
                               : device->Borrow(streams[replica])));
    mirror->replicas.push_back({lane, std::move(stream)});
  }
  mirror->executor = std::make_unique<Executor>(threads);
  return mirror;
}

}  // namespace mirrorfeed::internal

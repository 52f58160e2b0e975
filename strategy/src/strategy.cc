#include "mirrorfeed/strategy.h"

#include "base/src/errors.h"
#include "strategy/src/devices/choose_devices.h"
#include "strategy/src/feed/blueprint.h"
#include "strategy/src/feed/feed_state.h"
#include "strategy/src/mirror.h"

namespace mirrorfeed {

using internal::Blueprint;

absl::StatusOr<std::vector<DeviceInfo>> ListGpus() {
  MF_ASSIGN_OR_RETURN(
      const std::vector<internal::DevicePtr> gpus,
      internal::ChooseDevices({"cuda"}, internal::CudaRuntime()));
  std::vector<DeviceInfo> list;
  list.reserve(gpus.size());
  for (const internal::DevicePtr& gpu : gpus) list.push_back(gpu->info());
  return list;
}

bool BuiltWithCuda() { return internal::CudaRuntime() != nullptr; }

absl::StatusOr<MirroredStrategy> MirroredStrategy::Create(
    const StrategyOptions& options) {
  MF_ASSIGN_OR_RETURN(
      const std::vector<internal::DevicePtr> devices,
      internal::ChooseDevices(options.devices, internal::CudaRuntime()));
  MF_ASSIGN_OR_RETURN(auto mirror, internal::Mirror::Create(options, devices));
  return MirroredStrategy(std::move(mirror));
}

int MirroredStrategy::replicas() const {
  return static_cast<int>(mirror_->replicas.size());
}

int MirroredStrategy::threads() const { return mirror_->executor->threads(); }

const DeviceInfo& MirroredStrategy::device(int replica) const {
  return mirror_->DeviceOf(replica).info();
}

CUstream_st* MirroredStrategy::stream(int replica) const {
  return mirror_->replicas[replica].stream->handle();
}

absl::StatusOr<Feed> MirroredStrategy::Distribute(
    const Dataset& data, const FeedOptions& options) const {
  MF_ASSIGN_OR_RETURN(Blueprint blueprint,
                      Blueprint::Draw(data, options, mirror_));
  const bool can_fall_back = options.path == Path::kAuto &&
                             blueprint.Uses(internal::Region::kGathered);
  auto state = internal::CatchExceptions(
      [&] { return internal::FeedState::Start(std::move(blueprint)); });
  if (can_fall_back && absl::IsResourceExhausted(state.status())) {
    FeedOptions frugal = options;
    frugal.resident_budget = 0;
    return Distribute(data, frugal);
  }
  MF_RETURN_IF_ERROR(state.status());
  return Feed(*std::move(state));
}

absl::StatusOr<Plan> MirroredStrategy::Explain(
    const Dataset& data, const FeedOptions& options) const {
  MF_ASSIGN_OR_RETURN(Blueprint blueprint,
                      Blueprint::Draw(data, options, mirror_));
  return std::move(blueprint.plan);
}

absl::Status MirroredStrategy::RunEach(
    const Step& step,
    absl::FunctionRef<absl::Status(Replica&)> function) const {
  if (!step.IsFrom(*mirror_)) {
    return internal::InvalidArgument(
        "the step has been moved from, or comes from another strategy");
  }
  for (int index = 0; index < replicas(); ++index) {
    Replica replica = step.replica(index);
    const absl::Status status = mirror_->DeviceOf(index).RunOn([&] {
      return internal::CatchExceptions([&] { return function(replica); });
    });
    if (!status.ok()) {
      return internal::Within(
          internal::Concat("replica ", index, " on ", device(index).name),
          status);
    }
  }
  return absl::OkStatus();
}

absl::Status MirroredStrategy::Synchronize() const {
  absl::Status status;
  for (const internal::Mirror::Member& replica : mirror_->replicas) {
    status.Update(replica.stream->Synchronize());
  }
  return status;
}

}  // namespace mirrorfeed

#include "mirrorfeed/strategy.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/interface/choose_devices.h"
#include "strategy/interface/create_strategy.h"
#include "strategy/src/checkpoint/position.h"
#include "strategy/src/feed/start.h"
#include "strategy/src/plan/physical_plan.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed {

using internal::PhysicalPlan;

namespace {

Dataset::NodeOr BuildOwnDataset(
    const MirroredStrategy& strategy, int64_t global_batch_size,
    absl::FunctionRef<Dataset(const InputContext&)> make) {
  const ParallelRank& data = strategy.ranks().data;
  const int64_t all_replicas = data.size * strategy.replicas();
  if (global_batch_size < 1 || global_batch_size % all_replicas != 0) {
    return internal::InvalidArgument(
        "the global batch size must be a multiple of the ", all_replicas,
        " replicas of all workers, got ", global_batch_size);
  }
  const InputContext context = {data.size, data.rank, strategy.replicas(),
                                global_batch_size / all_replicas};
  MF_ASSIGN_OR_RETURN(internal::NodePtr own,
                      Dataset::NodeOr(make(context).node()));
  if (const std::optional<int64_t> size = own->properties().batch_size;
      size && size != context.worker_batch_size()) {
    return internal::InvalidArgument(
        "the dataset has batches of ", *size,
        ", but this worker's replicas share ", context.worker_batch_size(),
        " rows a step; batch by InputContext::worker_batch_size()");
  }
  return own;
}

absl::StatusOr<std::vector<std::string>> GatherFromWorkers(
    const internal::StrategyState& strategy, std::string own,
    std::string_view what) {
  if (strategy.cluster != nullptr)
    return strategy.cluster->control().Gather(std::move(own), what);
  if (strategy.worker.count == 1) return std::vector{std::move(own)};
  return internal::FailedPrecondition(
      "this worker cannot reach the other ", strategy.worker.count - 1, " for ",
      what, "; start them with mpirun, or give them a mailbox");
}

}  // namespace

absl::StatusOr<std::vector<DeviceInfo>> ListGpus() {
  MF_ASSIGN_OR_RETURN(
      const std::vector<internal::DevicePtr> gpus,
      internal::ChooseDevices({"cuda"}, internal::CudaRuntime()));
  std::vector<DeviceInfo> list;
  list.reserve(gpus.size());
  for (const internal::DevicePtr& gpu : gpus) list.push_back(gpu->info());
  return list;
}

absl::StatusOr<MirroredStrategy> MirroredStrategy::Create(
    const StrategyOptions& options) {
  MF_ASSIGN_OR_RETURN(
      const std::vector<internal::DevicePtr> devices,
      internal::ChooseDevices(options.devices, internal::CudaRuntime()));
  MF_ASSIGN_OR_RETURN(auto strategy,
                      internal::CreateStrategyState(options, devices));
  return MirroredStrategy(std::move(strategy));
}

int MirroredStrategy::replicas() const { return state_->replicas(); }
int64_t MirroredStrategy::workers() const { return state_->worker.count; }
int64_t MirroredStrategy::worker_index() const { return state_->worker.index; }

const ParallelRanks& MirroredStrategy::ranks() const {
  return state_->grid.ranks;
}

bool MirroredStrategy::in_cluster() const { return state_->cluster != nullptr; }

int MirroredStrategy::cores_per_replica() const { return state_->cores; }

int MirroredStrategy::threads() const { return state_->executor->threads(); }

const DeviceInfo& MirroredStrategy::device(int replica, int core) const {
  return state_->DeviceOf(state_->ReplicaCoreIndex(replica, core)).info();
}

CUstream_st* MirroredStrategy::stream(int replica, int core) const {
  return state_->replica_cores[state_->ReplicaCoreIndex(replica, core)]
      .stream->handle();
}

absl::StatusOr<Feed> MirroredStrategy::Distribute(
    const Dataset& data, const FeedOptions& options) const {
  return StartFeed(data, options, state_, PhysicalPlan::Input::kOfAllWorkers);
}

absl::StatusOr<Feed> MirroredStrategy::DistributeFromFunction(
    int64_t global_batch_size,
    absl::FunctionRef<Dataset(const InputContext&)> make,
    const FeedOptions& options) const {
  // A mistake goes on as a dataset, so that every worker hears of it.
  const Dataset own(internal::CatchExceptions(
      [&] { return BuildOwnDataset(*this, global_batch_size, make); }));
  return StartFeed(own, options, state_, PhysicalPlan::Input::kOfThisWorker);
}

absl::StatusOr<Plan> MirroredStrategy::Explain(
    const Dataset& data, const FeedOptions& options) const {
  MF_ASSIGN_OR_RETURN(PhysicalPlan plan,
                      PhysicalPlan::Build(data, options, state_,
                                          PhysicalPlan::Input::kOfAllWorkers));
  return std::move(plan.summary);
}

absl::Status MirroredStrategy::RunEach(
    const Step& step, int (*get_last_error)(),
    absl::FunctionRef<absl::Status(Replica&)> function) const {
  MF_RETURN_IF_ERROR(step.CheckIsFrom(*state_));
  MF_RETURN_IF_ERROR(state_->abort_signal.process().Check());
  const int cores = state_->cores;
  for (int replica_core = 0; replica_core < std::ssize(state_->replica_cores);
       ++replica_core) {
    Replica replica = step.replica(replica_core / cores, replica_core % cores);
    internal::Device& device = state_->DeviceOf(replica_core);
    const absl::Status status = device.RunOn([&] {
      MF_RETURN_IF_ERROR(
          internal::CatchExceptions([&] { return function(replica); }));
      return device.TakeLaunchError(get_last_error);
    });
    if (!status.ok()) {
      return internal::Annotate(
          internal::Concat(
              "replica ", replica.index(),
              cores > 1 ? internal::Concat(", core ", replica.core()) : "",
              " on ", device.info().name),
          status);
    }
  }
  return absl::OkStatus();
}

absl::Status MirroredStrategy::Synchronize() const {
  return state_->Synchronize();
}

absl::StatusOr<Position> MirroredStrategy::GatherPosition(
    const Position& own) const {
  if (state_->cluster == nullptr || own.parts()[0].identity->worker < 0 ||
      own.parts().size() > 1)
    return own;
  MF_ASSIGN_OR_RETURN(const std::vector<std::string> all,
                      state_->cluster->control().Gather(
                          own.ToBytes(),
                          "the other workers' positions, which all must ask "
                          "for after the same step,"));
  auto parts = std::make_shared<Position::Parts>();
  for (size_t worker = 0; worker < all.size(); ++worker) {
    MF_ASSIGN_OR_RETURN(const Position each, Position::FromBytes(all[worker]));
    if (each.epoch() != own.epoch() || each.step() != own.step()) {
      return internal::InvalidArgument("worker ", worker, " is at epoch ",
                                       each.epoch(), ", step ", each.step(),
                                       ", but this one at epoch ", own.epoch(),
                                       ", step ", own.step());
    }
    // The workers of a replica have one position, and data ranks first come in
    // their order.
    const internal::FeedPosition& part = each.parts()[0];
    if (parts->empty() ||
        part.identity->worker > parts->back().identity->worker)
      parts->push_back(part);
  }
  return Position(std::move(parts));
}

absl::StatusOr<bool> MirroredStrategy::AgreeToStop(bool wants_to_stop) const {
  if (!in_cluster()) return wants_to_stop;
  return state_->stop_vote.Cast(wants_to_stop, state_->cluster->control());
}

absl::StatusOr<std::vector<std::string>> MirroredStrategy::AllGatherBytes(
    std::string own) const {
  return GatherFromWorkers(*state_, std::move(own), "AllGatherBytes");
}

absl::Status MirroredStrategy::Barrier() const {
  return GatherFromWorkers(*state_, "", "a barrier").status();
}

void MirroredStrategy::Abort(const absl::Status& reason) const {
  state_->abort_signal
      .Raise(reason.ok() ? absl::AbortedError("the strategy was aborted")
                         : reason)
      .IgnoreError();
}

}  // namespace mirrorfeed

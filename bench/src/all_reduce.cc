#include "bench/src/all_reduce.h"

#include <algorithm>
#include <string>

#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::bench {
namespace {

// Small whole numbers, so that any order of summing is exact.
float Addend(int64_t index) { return static_cast<float>(index % 13 + 1); }

Tensor Addends(int64_t count) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = Addend(i);
  return Tensor::Own(std::move(values), {count});
}

bool HasSums(const Tensor& sums, int64_t replicas) {
  int64_t index = 0;
  return std::ranges::all_of(sums.values<float>(), [&](float sum) {
    return sum == Addend(index++) * replicas;
  });
}

}  // namespace

AllReduceBench::AllReduceBench(const Hardware& hardware, const Ranks& ranks,
                               const Group& group)
    : ranks_(ranks), group_(group), nccl_(hardware.cuda->LoadNccl().value()) {
  const internal::NcclId id =
      ranks.GatherValues(ranks.index() == 0 ? nccl_->GetUniqueId().value()
                                            : internal::NcclId())[0];
  const std::vector<std::string> names = ranks.DevicesIn(group);
  if (names.empty()) return;
  devices_ = hardware.Devices(names);
  comms_.resize(devices_.size());
  ThrowIfError(devices_[0]->RunOn([&] {
    MF_RETURN_IF_ERROR(nccl_->GroupStart());
    absl::Status status;
    for (size_t i = 0; i < devices_.size(); ++i) {
      status.Update(devices_[i]->RunOn([&] {
        return nccl_->CommInitRank(&comms_[i], group.devices(), id,
                                   ranks.index() * devices_.size() + i,
                                   /*is_blocking=*/true);
      }));
    }
    status.Update(nccl_->GroupEnd());
    return status;
  }));

  StrategyOptions options = {.devices = names, .threads = 1};
  const bool is_cluster = group.ranks > 1 && group.ranks == ranks.count();
  if (!is_cluster) {
    options.workers = group.ranks;
    options.worker_index = ranks.index();
  }
  // Left to itself, a strategy with one GPU would not call NCCL at all, and
  // only some ranks of a cluster could not reach one another.
  if (group.devices() == 1 || (group.ranks > 1 && !is_cluster))
    options.communicators = comms_;
  strategy_ = hardware.Strategy(options);
}

AllReduceBench::~AllReduceBench() {
  // A strategy that has failed has aborted those that it was given.
  const bool has_failed = strategy_ && !strategy_->Synchronize().ok();
  strategy_.reset();
  for (size_t i = 0; i < comms_.size() && !has_failed; ++i)
    devices_[i]
        ->RunOn([&] { return nccl_->CommDestroy(comms_[i]); })
        .IgnoreError();
}

Row AllReduceBench::Measure(int64_t bytes, const Method& method) const {
  Row row = {.name = "all-reduce/" + internal::FormatBytes(bytes),
             .gpus = group_.devices(),
             .ranks = group_.ranks,
             .replicas = group_.devices(),
             .threads = 1,
             .unit = "calls/s",
             // One rank moves nothing.
             .unit_bytes = group_.devices() > 1 ? bytes : 0};
  const Contender ours =
      Enter("the strategy", &AllReduceBench::ThroughStrategy, bytes);
  Compare(ranks_, method, ours,
          {Enter("NCCL directly", &AllReduceBench::Directly, bytes)}, row);
  return row;
}

absl::Status AllReduceBench::ThroughStrategy(const PerReplica& values) const {
  return strategy_->AllReduce(Reduction::kSum, {values});
}

absl::Status AllReduceBench::Directly(const PerReplica& values) const {
  MF_RETURN_IF_ERROR(nccl_->GroupStart());
  absl::Status status;
  for (int gpu = 0; gpu < std::ssize(comms_); ++gpu) {
    const MutableTensorView& tensor = values.tensors()[gpu];
    status.Update(nccl_->AllReduce(
        tensor.bytes(), tensor.shape()[0], internal::NcclType::kFloat32,
        internal::NcclOp::kSum, comms_[gpu], strategy_->stream(gpu)));
  }
  status.Update(nccl_->GroupEnd());
  return status;
}

Contender AllReduceBench::Enter(const char* name, Call call,
                                int64_t bytes) const {
  Contender contender = {.name = name, .checked = true};
  double seconds_per_call = 0;
  std::optional<PerReplica> values;
  // As a trainer would, it keeps its first GPU current.
  const auto repeat = [this, call](const PerReplica& tensors, int64_t calls) {
    const Clock::time_point start = Clock::now();
    ThrowIfError(devices_[0]->RunOn([&] {
      for (int64_t i = 0; i < calls; ++i) {
        MF_RETURN_IF_ERROR((this->*call)(tensors));
        MF_RETURN_IF_ERROR(strategy_->Synchronize());
      }
      return absl::OkStatus();
    }));
    return Round{.rows = calls, .seconds = SecondsSince(start)};
  };
  if (strategy_) {
    values =
        MirroredVariable::Create(*strategy_, Addends(bytes / sizeof(float)))
            .value()
            .copies();
    repeat(*values, 1);
    for (int replica = 0; replica < strategy_->replicas(); ++replica) {
      contender.checked &=
          HasSums(strategy_->Read(*values, replica).value(), group_.devices());
    }
    seconds_per_call = 1 / repeat(*values, 16).rate();
  }
  contender.checked = ranks_.All(contender.checked);
  // All ranks must make as many calls, so they cannot go by their own clocks.
  seconds_per_call = ranks_.GatherValues(seconds_per_call)[0];
  if (!values) return contender;
  contender.time = [=](double seconds) {
    return repeat(*values,
                  static_cast<int64_t>(seconds / seconds_per_call) + 1);
  };
  return contender;
}

}  // namespace mirrorfeed::bench

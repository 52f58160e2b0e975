#include "strategy/src/collectives/collective_group.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed::internal {

CollectiveGroup::CollectiveGroup(const StrategyState& strategy, int core)
    : strategy_(strategy), core_(core) {
  std::map<size_t, int> group_of_lane;
  for (int replica = 0; replica < strategy.replicas(); ++replica) {
    const auto [known, is_new] = group_of_lane.emplace(
        strategy.replica_cores[strategy.ReplicaCoreIndex(replica, core)].group,
        groups_.size());
    if (is_new) groups_.emplace_back();
    groups_[known->second].push_back(replica);
    group_of_replica_.push_back(known->second);
  }
}

absl::Status CollectiveGroup::Adopt(std::span<ncclComm* const> communicators) {
  NcclSettings settings = Settings();
  settings.communicators.assign(communicators.begin(), communicators.end());
  MF_ASSIGN_OR_RETURN(transport_, MakeNcclTransport(std::move(settings),
                                                    strategy_.abort_signal));
  return absl::OkStatus();
}

// Launching a graph may block until the other ranks have launched theirs.
absl::Status CollectiveGroup::CheckNotCaptured() const {
  if (groups_.size() == 1) return absl::OkStatus();
  for (const Group& group : groups_) {
    MF_ASSIGN_OR_RETURN(const bool is_captured,
                        StreamOf(group[0]).IsCapturing());
    if (!is_captured) continue;
    return FailedPrecondition(
        "a collective among several GPUs of one worker cannot be captured into "
        "a graph, since NCCL would deadlock; call it between the graphs, or "
        "start a process for each GPU");
  }
  return absl::OkStatus();
}

absl::Status CollectiveGroup::Connect() {
  if (is_connected_) return absl::OkStatus();
  NcclSettings settings = Settings();
  if (transport_ == nullptr && settings.workers * groups_.size() > 1) {
    if (settings.workers > 1) {
      MF_ASSIGN_OR_RETURN(
          settings.channel,
          strategy_.cluster->control().Duplicate("the first collective"));
    }
    if (settings.ranks[0].device->is_host()) {
      transport_ =
          MakeHostTransport(settings.ranks[0], std::move(settings.channel));
    } else {
      MF_ASSIGN_OR_RETURN(
          transport_,
          MakeNcclTransport(std::move(settings), strategy_.abort_signal));
    }
  }
  events_.resize(strategy_.replicas());
  for (int replica = 0; replica < strategy_.replicas(); ++replica) {
    MF_ASSIGN_OR_RETURN(
        events_[replica],
        strategy_.DeviceOf(strategy_.ReplicaCoreIndex(replica, core_))
            .CreateEvent());
  }
  is_connected_ = true;
  return absl::OkStatus();
}

absl::Status CollectiveGroup::AllReduce(std::span<const Operand> operands,
                                        ReduceOp op, double divisor) {
  MF_RETURN_IF_ERROR(Connect());
  MF_RETURN_IF_ERROR(Join());
  exchanges_.clear();
  for (const Operand& operand : operands) {
    if (operand.count == 0) continue;
    Exchange& exchange = exchanges_.emplace_back();
    exchange.dtype = operand.dtype;
    exchange.count = operand.count;
    exchange.op = op;
    exchange.given_as = operand.given_as;
    exchange.divisor = divisor;
    MF_RETURN_IF_ERROR(DivideEach(operand, EarlyDivisor(operand, divisor)));
    for (const Group& group : groups_) {
      MF_RETURN_IF_ERROR(ReduceIntoFirst(operand, group, op));
      exchange.data.push_back(operand.data[group[0]]);
    }
  }
  MF_RETURN_IF_ERROR(RunExchanges());
  for (const Operand& operand : operands) {
    if (operand.count == 0) continue;
    const double rest = divisor / EarlyDivisor(operand, divisor);
    for (const Group& group : groups_)
      MF_RETURN_IF_ERROR(DivideIntoAll(operand, group, rest));
  }
  return Fork();
}

absl::Status CollectiveGroup::Broadcast(std::span<const Operand> operands,
                                        std::span<const BroadcastPart> parts) {
  MF_RETURN_IF_ERROR(Connect());
  MF_RETURN_IF_ERROR(Join());
  exchanges_.clear();
  for (const BroadcastPart& part : parts) {
    if (part.bytes == 0) continue;
    const int root_group =
        group_of_replica_[part.replica % strategy_.replicas()];
    Exchange& exchange = exchanges_.emplace_back();
    exchange.count = part.bytes;
    exchange.given_as = operands[part.operand].given_as;
    exchange.root =
        part.replica / strategy_.replicas() * groups_.size() + root_group;
    for (const Group& group : groups_)
      exchange.data.push_back(operands[part.operand].data[group[0]] +
                              part.offset);
    if (part.source != nullptr && part.source != exchange.data[root_group]) {
      MF_RETURN_IF_ERROR(
          StreamOf(groups_[root_group][0])
              .Copy(exchange.data[root_group], part.source, part.bytes));
    }
  }
  MF_RETURN_IF_ERROR(RunExchanges());
  for (const Operand& operand : operands) {
    for (const Group& group : groups_) {
      for (size_t i = 1; i < group.size() && operand.count > 0; ++i) {
        MF_RETURN_IF_ERROR(StreamOf(group[0]).Copy(
            operand.data[group[i]], operand.data[group[0]], operand.count));
      }
    }
  }
  return Fork();
}

Stream& CollectiveGroup::StreamOf(int replica) const {
  return *strategy_.replica_cores[strategy_.ReplicaCoreIndex(replica, core_)]
              .stream;
}

NcclSettings CollectiveGroup::Settings() const {
  NcclSettings settings = {.workers = strategy_.worker.count,
                           .worker_index = strategy_.worker.index,
                           .time_limit = strategy_.time_limit};
  for (const Group& group : groups_) {
    const StrategyState::ReplicaCore& first =
        strategy_.replica_cores[strategy_.ReplicaCoreIndex(group[0], core_)];
    settings.ranks.push_back(
        {strategy_.groups[first.group].device, first.stream.get()});
  }
  for (const StrategyState::DeviceGroup& group : strategy_.groups)
    settings.all_devices.push_back(group.device);
  // All strategies then take the devices' locks in one order.
  std::ranges::sort(settings.all_devices, {}, [](const DevicePtr& device) {
    return device->info().ordinal;
  });
  return settings;
}

absl::Status CollectiveGroup::Join() {
  for (const Group& group : groups_) {
    for (const int replica : std::span(group).subspan(1)) {
      MF_RETURN_IF_ERROR(StreamOf(replica).Record(*events_[replica]));
      MF_RETURN_IF_ERROR(StreamOf(group[0]).Wait(*events_[replica]));
    }
  }
  return absl::OkStatus();
}

absl::Status CollectiveGroup::Fork() {
  for (const Group& group : groups_) {
    if (group.size() == 1) continue;
    Event& done = *events_[group[0]];
    MF_RETURN_IF_ERROR(StreamOf(group[0]).Record(done));
    for (const int replica : std::span(group).subspan(1))
      MF_RETURN_IF_ERROR(StreamOf(replica).Wait(done));
  }
  return absl::OkStatus();
}

// A float16 sum overflows long before the mean would. Dividing by a power of
// two rounds nothing but the smallest values.
double CollectiveGroup::EarlyDivisor(const Operand& operand,
                                     double divisor) const {
  if (operand.dtype != DType::kFloat16 || divisor == 1) return 1;
  return static_cast<double>(
      std::bit_ceil(static_cast<uint64_t>(strategy_.all_replicas())));
}

absl::Status CollectiveGroup::DivideEach(const Operand& operand,
                                         double divisor) const {
  if (divisor == 1) return absl::OkStatus();
  for (const Group& group : groups_) {
    for (const int replica : group) {
      MF_RETURN_IF_ERROR(
          StreamOf(group[0]).Launch(Combine{.dtype = operand.dtype,
                                            .count = operand.count,
                                            .divisor = divisor,
                                            .in_count = 1,
                                            .out_count = 1,
                                            .in = {operand.data[replica]},
                                            .out = {operand.data[replica]}}));
    }
  }
  return absl::OkStatus();
}

absl::Status CollectiveGroup::ReduceIntoFirst(const Operand& operand,
                                              const Group& group,
                                              ReduceOp op) const {
  std::byte* const first = operand.data[group[0]];
  for (size_t next = 1; next < group.size();) {
    Combine combine = {.dtype = operand.dtype,
                       .op = op,
                       .count = operand.count,
                       .in_count = 1,
                       .out_count = 1,
                       .in = {first},
                       .out = {first}};
    while (next < group.size() && combine.in_count < Combine::kMaxTensors)
      combine.in[combine.in_count++] = operand.data[group[next++]];
    MF_RETURN_IF_ERROR(StreamOf(group[0]).Launch(combine));
  }
  return absl::OkStatus();
}

absl::Status CollectiveGroup::DivideIntoAll(const Operand& operand,
                                            const Group& group,
                                            double divisor) const {
  for (size_t next = divisor == 1 ? 1 : 0; next < group.size();) {
    // After the first launch, what it reads has been divided.
    Combine combine = {.dtype = operand.dtype,
                       .count = operand.count,
                       .divisor = next == 0 ? divisor : 1,
                       .in_count = 1,
                       .in = {operand.data[group[0]]}};
    while (next < group.size() && combine.out_count < Combine::kMaxTensors)
      combine.out[combine.out_count++] = operand.data[group[next++]];
    MF_RETURN_IF_ERROR(StreamOf(group[0]).Launch(combine));
  }
  return absl::OkStatus();
}

absl::Status CollectiveGroup::RunExchanges() {
  return transport_ == nullptr || exchanges_.empty()
             ? absl::OkStatus()
             : transport_->Run(exchanges_);
}

}  // namespace mirrorfeed::internal

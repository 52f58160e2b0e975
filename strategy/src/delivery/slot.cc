#include "strategy/src/delivery/slot.h"

#include <cstring>
#include <iterator>
#include <utility>

#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::unique_ptr<Slot>> Slot::Create(const PhysicalPlan& plan) {
  const StrategyState& strategy = *plan.strategy;
  auto slot = std::make_unique<Slot>(*plan.budgets.memory);
  slot->groups.resize(strategy.groups.size());
  for (size_t group = 0; group < strategy.groups.size(); ++group) {
    Device& device = *strategy.groups[group].device;
    SlotMemory& memory = slot->groups[group];
    const DeviceAllocator allocator =
        plan.budgets.AllocatorFor(strategy, group);
    MF_RETURN_IF_ERROR(
        memory.buffers.Reserve(allocator, plan.slot_sizes[group]));
    MF_RETURN_IF_ERROR(memory.second_pass_buffers.Reserve(
        allocator, plan.second_pass_sizes[group]));
    memory.shares.resize(plan.routes.size());
    MF_ASSIGN_OR_RETURN(memory.ready, device.CreateEvent());
    MF_ASSIGN_OR_RETURN(memory.timer, device.CreateTimer());
  }
  for (int replica_core = 0; replica_core < std::ssize(strategy.replica_cores);
       ++replica_core) {
    MF_ASSIGN_OR_RETURN(slot->released.emplace_back(),
                        strategy.DeviceOf(replica_core).CreateEvent());
  }
  return slot;
}

absl::Status Slot::AwaitIdle() const {
  absl::Status status = AwaitReady();
  const TraceScope waiting(Meter::kAwaitingDevices,
                           "the trainer's work on earlier steps");
  for (const auto& event : released) status.Update(event->Synchronize());
  return status;
}

absl::Status Slot::AwaitReady() const {
  const TraceScope waiting(Meter::kAwaitingDevices,
                           "the streams of the devices");
  absl::Status status;
  for (const SlotMemory& group : groups)
    status.Update(group.ready->Synchronize());
  return status;
}

absl::Status Slot::MakeRoom(const PhysicalPlan& plan, size_t group,
                            TransferBuffers& buffers,
                            const RegionSizes& sizes) const {
  if (buffers.Holds(sizes)) return absl::OkStatus();
  MF_RETURN_IF_ERROR(AwaitIdle());
  return buffers.Reserve(plan.budgets.AllocatorFor(*plan.strategy, group),
                         sizes);
}

int64_t Slot::VaryingBytes(const PhysicalPlan& plan) const {
  int64_t bytes = range.bytes_made + arena.used();
  for (size_t group = 0; group < groups.size() && plan.slots_grow; ++group)
    bytes += groups[group].capacity();
  return bytes;
}

// Each moves to a higher address, so the last goes first.
void Slot::MoveSharesApart() {
  for (size_t i = moves.size(); i-- > 0;)
    std::memmove(moves[i].to, moves[i].from, moves[i].bytes);
}

void Slot::EndAt(int64_t step, absl::Status error) {
  if (step > std::ssize(steps)) return;
  steps.Truncate(step);
  range.error = std::move(error);
}

int64_t Slot::StepsFor(size_t group) const {
  const std::optional<StepFailure>& failure = groups[group].failure;
  return failure ? failure->step : std::ssize(steps);
}

void Slot::FailOn(size_t group, int64_t step, absl::Status error) {
  if (step <= StepsFor(group)) groups[group].failure = {step, std::move(error)};
}

void Slot::EndAtDeviceFailures() {
  for (SlotMemory& group : groups) {
    if (auto failure = std::exchange(group.failure, std::nullopt))
      EndAt(failure->step, std::move(failure->error));
  }
}

void Slot::DropSources() {
  fill.Clear();
  arena.Clear();
  rows.Clear();
  range.elements.Clear();
}

void Slot::Shrink(const PhysicalPlan& plan) {
  Clear();
  for (size_t group = 0; group < groups.size() && plan.slots_grow; ++group) {
    groups[group].buffers = {};
    groups[group].second_pass_buffers = {};
  }
}

void Slot::Clear() {
  DropSources();
  addresses.clear();
  moves.clear();
  core_tensors.clear();
  second_pass_shares.clear();
  row_sources.clear();
  steps.Clear();
  rows_of_all_workers.clear();
  tokens.Clear();
  range.ends_epoch = false;
  range.skipped = {};
  range.counts.clear();
  range.prefetch = nullptr;
  range.error = absl::OkStatus();
  for (SlotMemory& group : groups) {
    group.buffers.Rewind();
    group.second_pass_buffers.Rewind();
    for (std::vector<PlacedShare>& shares : group.shares) shares.clear();
  }
}

}  // namespace mirrorfeed::internal

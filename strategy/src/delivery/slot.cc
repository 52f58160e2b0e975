#include "strategy/src/delivery/slot.h"

#include <iterator>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::Status SlotMemory::Reserve(const PhysicalPlan& plan, size_t group,
                                 const RegionSizes& sizes) {
  const Budgets& budgets = plan.budgets;
  Device& device = *plan.strategy->groups[group].device;
  // Steps whose sizes vary should not make it grow again and again.
  const bool has_slack = sizes.total() < budgets.room() / 8;
  // A free could deadlock the trainer's own NCCL calls, so it is put off for as
  // long as the budgets allow.
  if (!has_slack) outgrown.clear();
  const auto grow = [&](Buffer& buffer, int64_t bytes, auto allocate) {
    if (bytes <= buffer.size()) return absl::OkStatus();
    if (buffer.size() > 0 && has_slack) {
      bytes += bytes / 2;
      if (&buffer != &host && !device.is_host())
        outgrown.push_back(std::move(buffer));
    }
    buffer = Buffer();
    MF_ASSIGN_OR_RETURN(buffer,
                        Annotate("a buffer for the steps", allocate(bytes)));
    return absl::OkStatus();
  };
  const auto on_device = [&](int64_t bytes) {
    return budgets.AllocateOnDevice(device, group, bytes);
  };
  MF_RETURN_IF_ERROR(grow(host, sizes.host, [&](int64_t bytes) {
    return budgets.memory->Allocate(bytes);
  }));
  MF_RETURN_IF_ERROR(grow(staged, sizes.staged, on_device));
  MF_RETURN_IF_ERROR(grow(gathered, sizes.gathered, on_device));
  return grow(pinned, sizes.staged, [&](int64_t bytes) {
    return budgets.AllocatePinned(device, bytes);
  });
}

void SlotMemory::Free() {
  for (Buffer* buffer : {&host, &pinned, &staged, &gathered})
    *buffer = Buffer();
  outgrown.clear();
}

bool SlotMemory::Holds(const RegionSizes& sizes) const {
  return sizes.host <= host.size() && sizes.staged <= pinned.size() &&
         sizes.staged <= staged.size() && sizes.gathered <= gathered.size();
}

Address SlotMemory::Take(Region region, int64_t bytes) {
  const int64_t offset = used[region];
  used[region] += Footprint(bytes);
  if (region == Region::kHost)
    return {host.data() + offset, host.data() + offset};
  if (region == Region::kGathered) return {nullptr, gathered.data() + offset};
  return {pinned.data() + offset, staged.data() + offset};
}

absl::StatusOr<std::unique_ptr<Slot>> Slot::Create(const PhysicalPlan& plan) {
  const StrategyState& strategy = *plan.strategy;
  auto slot = std::make_unique<Slot>(*plan.budgets.memory);
  slot->groups.resize(strategy.groups.size());
  slot->late_groups.resize(strategy.groups.size());
  for (size_t group = 0; group < strategy.groups.size(); ++group) {
    Device& device = *strategy.groups[group].device;
    SlotMemory& memory = slot->groups[group];
    MF_RETURN_IF_ERROR(memory.Reserve(plan, group, plan.slot_sizes[group]));
    MF_RETURN_IF_ERROR(
        slot->late_groups[group].Reserve(plan, group, plan.late_sizes[group]));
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

int64_t Slot::VaryingBytes(const PhysicalPlan& plan) const {
  int64_t bytes = range.bytes_made + arena.used();
  for (size_t group = 0; group < groups.size() && plan.slots_grow; ++group)
    bytes += groups[group].bytes() + late_groups[group].bytes();
  return bytes;
}

void Slot::EndAt(int64_t step, absl::Status error) {
  if (step > std::ssize(steps)) return;
  steps.resize(step);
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
    groups[group].Free();
    late_groups[group].Free();
  }
}

void Slot::Clear() {
  DropSources();
  addresses.clear();
  listed.clear();
  late_shares.clear();
  image_shares.clear();
  for (SlotMemory& group : late_groups) group.used = {};
  steps.clear();
  rows_of_all_workers.clear();
  range.ends_epoch = false;
  range.skipped = {};
  range.error = absl::OkStatus();
  for (SlotMemory& group : groups) {
    group.used = {};
    group.gathers.clear();
  }
}

}  // namespace mirrorfeed::internal

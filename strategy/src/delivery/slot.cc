#include "strategy/interface/delivery/slot.h"

#include <iterator>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::Status SlotMemory::Reserve(const Blueprint& blueprint, size_t lane,
                                 const RegionSizes& sizes) {
  const Budgets& budgets = blueprint.budgets;
  Device& device = *blueprint.mirror->lanes[lane].device;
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
                        Within("a buffer for the steps", allocate(bytes)));
    return absl::OkStatus();
  };
  const auto on_device = [&](int64_t bytes) {
    return AllocateOnDevice(device, bytes, budgets.devices[lane]);
  };
  MF_RETURN_IF_ERROR(grow(host, sizes.host, AllocateHost));
  MF_RETURN_IF_ERROR(grow(staged, sizes.staged, on_device));
  MF_RETURN_IF_ERROR(grow(gathered, sizes.gathered, on_device));
  return grow(pinned, sizes.staged, [&](int64_t bytes) {
    return AllocatePinned(device, bytes, budgets.pinned);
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

absl::StatusOr<std::unique_ptr<Slot>> Slot::Create(const Blueprint& blueprint) {
  const Mirror& mirror = *blueprint.mirror;
  auto slot = std::make_unique<Slot>();
  slot->lanes.resize(mirror.lanes.size());
  slot->late_lanes.resize(mirror.lanes.size());
  for (size_t lane = 0; lane < mirror.lanes.size(); ++lane) {
    Device& device = *mirror.lanes[lane].device;
    SlotMemory& memory = slot->lanes[lane];
    MF_RETURN_IF_ERROR(
        memory.Reserve(blueprint, lane, blueprint.slot_sizes[lane]));
    MF_RETURN_IF_ERROR(slot->late_lanes[lane].Reserve(
        blueprint, lane, blueprint.late_sizes[lane]));
    MF_ASSIGN_OR_RETURN(memory.ready, device.CreateEvent());
    MF_ASSIGN_OR_RETURN(memory.timer, device.CreateTimer());
  }
  for (int member = 0; member < std::ssize(mirror.members); ++member) {
    MF_ASSIGN_OR_RETURN(slot->released.emplace_back(),
                        mirror.DeviceOf(member).CreateEvent());
  }
  return slot;
}

absl::Status Slot::AwaitIdle() const {
  absl::Status status = AwaitReady();
  const Doing waiting(Meter::kAwaitingDevices,
                      "the trainer's work on earlier steps");
  for (const auto& event : released) status.Update(event->Synchronize());
  return status;
}

absl::Status Slot::AwaitReady() const {
  const Doing waiting(Meter::kAwaitingDevices, "the streams of the devices");
  absl::Status status;
  for (const SlotMemory& lane : lanes) status.Update(lane.ready->Synchronize());
  return status;
}

int64_t Slot::VaryingBytes(const Blueprint& blueprint) const {
  int64_t bytes = stretch.bytes_made + arena.used();
  for (size_t lane = 0; lane < lanes.size() && blueprint.slots_grow; ++lane)
    bytes += lanes[lane].bytes() + late_lanes[lane].bytes();
  return bytes;
}

void Slot::EndAt(int64_t step, absl::Status error) {
  if (step > std::ssize(steps)) return;
  steps.resize(step);
  stretch.error = std::move(error);
}

void Slot::DropSources() {
  fill.Clear();
  arena.Clear();
  rows.Clear();
  stretch.elements.Clear();
}

void Slot::Shrink(const Blueprint& blueprint) {
  Clear();
  for (size_t lane = 0; lane < lanes.size() && blueprint.slots_grow; ++lane) {
    lanes[lane].Free();
    late_lanes[lane].Free();
  }
}

void Slot::Clear() {
  DropSources();
  addresses.clear();
  listed.clear();
  late_shares.clear();
  image_shares.clear();
  for (SlotMemory& lane : late_lanes) lane.used = {};
  steps.clear();
  rows_of_all_workers.clear();
  stretch.ends_epoch = false;
  stretch.skipped = {};
  stretch.error = absl::OkStatus();
  for (SlotMemory& lane : lanes) {
    lane.used = {};
    lane.gathers.clear();
  }
}

}  // namespace mirrorfeed::internal

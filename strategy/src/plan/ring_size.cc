#include "strategy/src/plan/ring_size.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kMiB = int64_t{1} << 20;

// Small steps share a slot, up to these sizes for each device, so that a
// hand-over, copy or launch serves many. Host slots should stay in the cache.
constexpr int64_t kHostSlotBytes = 3 * kMiB;
constexpr int64_t kStagedSlotBytes = 8 * kMiB;
constexpr int64_t kDeviceSlotBytes = 16 * kMiB;
// Large ones are slow, which keeps the producer from taking so many.
constexpr int64_t kStepsOfUnknownSize = 32;

// With a prefetch, slots beyond the fewest are added while the ring stays
// within kRingBytes.
constexpr int64_t kFewestSlots = 3;
constexpr int64_t kHostSlots = 4;
constexpr int64_t kDeviceSlots = 8;
constexpr int64_t kRingBytes = 64 * kMiB;

int64_t StepsPerSlot(const PhysicalPlan& plan, int64_t step_bytes) {
  const Properties& properties = plan.properties();
  if (properties.may_block) return 1;
  int64_t steps = plan.options.steps_per_slot;
  if (steps == kAuto) {
    const int64_t slot_bytes = plan.Uses(Region::kDevice)   ? kDeviceSlotBytes
                               : plan.Uses(Region::kStaged) ? kStagedSlotBytes
                                                            : kHostSlotBytes;
    // A deep prefetch takes a slot for each step, so then they are small.
    const int64_t affordable =
        kRingBytes / SaturatingAdd(properties.prefetch, 1);
    steps = step_bytes == 0 ? kStepsOfUnknownSize
                            : std::min(slot_bytes, affordable) / step_bytes;
    steps = std::max(steps, plan.min_steps_per_slot);
  }
  // A slot holds steps of one epoch.
  const int64_t per_epoch = plan.options.steps_per_epoch.value_or(
      IsCount(properties.cardinality) ? properties.cardinality : kUnbounded);
  return std::clamp<int64_t>(std::min(steps, per_epoch), 1, kMaxStepsPerSlot);
}

int64_t SlotCount(const PhysicalPlan& plan, int64_t slot_bytes) {
  if (plan.options.slots != kAuto) return plan.options.slots;
  const bool in_place = !plan.sends_to_devices();
  const Properties& properties = plan.properties();
  const int64_t affordable =
      !properties.prefetches_freely && properties.prefetch == 0
          ? kFewestSlots
          : std::clamp(kRingBytes / std::max<int64_t>(slot_bytes, 1),
                       kFewestSlots, in_place ? kHostSlots : kDeviceSlots);
  // One more than is prefetched, for the step that the trainer has.
  // Slow steps, for which that matters, get a slot each.
  return std::max(affordable, std::min(properties.prefetch, kMaxSlots - 1) + 1);
}

// One step's, in both passes.
struct StepSizes {
  RegionSizes first_pass;
  RegionSizes second_pass;
};

// Zeros if the largest step is unknown.
std::vector<StepSizes> SizesByGroup(const std::optional<StepShape>& largest,
                                    const PhysicalPlan& plan) {
  std::vector<StepSizes> groups(plan.strategy->groups.size());
  if (!largest) return groups;
  StepLayout layout;
  plan.LayOut(*largest, layout);
  const std::vector<RegionSizes> second_pass = plan.SecondPassSizes(layout);
  for (size_t group = 0; group < groups.size(); ++group)
    groups[group] = {layout.sizes[group], second_pass[group]};
  return groups;
}

// Refuses so many steps unless they take at most one part in `parts` of each
// budget.
absl::Status CheckFit(const PhysicalPlan& plan,
                      const std::vector<StepSizes>& groups, int64_t steps,
                      int64_t parts) {
  const Budgets& budgets = plan.budgets;
  const auto check = [parts](const BudgetPtr& budget, int64_t bytes,
                             int64_t fixed) {
    return bytes <= (budget->limit() - fixed) / parts
               ? absl::OkStatus()
               : budget->TooSmall(SaturatingAdd(bytes, fixed));
  };
  const bool is_on_host = plan.strategy->DeviceOf(0).is_host();
  int64_t memory = 0;
  int64_t pinned = 0;
  for (size_t group = 0; group < groups.size(); ++group) {
    RegionSizes sizes;
    sizes.Add(groups[group].first_pass, steps);
    sizes.Add(groups[group].second_pass, steps);
    const int64_t on_device = SaturatingAdd(sizes.staged, sizes.device);
    MF_RETURN_IF_ERROR(
        check(budgets.devices[group], on_device, plan.resident_bytes()));
    pinned = SaturatingAdd(pinned, sizes.staged);
    memory = SaturatingAdd(
        memory, SaturatingAdd(sizes.host, is_on_host ? on_device : 0));
  }
  MF_RETURN_IF_ERROR(check(budgets.pinned, pinned, 0));
  // Stages that could never fit may not come to need it, as under a take.
  const int64_t in_stages = plan.summary.stage_bytes < budgets.memory->limit()
                                ? plan.summary.stage_bytes
                                : 0;
  return check(
      budgets.memory->budget(), SaturatingAdd(memory, pinned),
      SaturatingAdd(in_stages, is_on_host ? plan.resident_bytes() : 0));
}

// It leaves half to the stages and to the trainer, unless that means a single
// slot.
absl::Status FitRing(const std::vector<StepSizes>& groups, PhysicalPlan& plan) {
  Plan& summary = plan.summary;
  const auto fit = [&](int64_t parts) {
    return CheckFit(plan, groups, summary.slots * summary.steps_per_slot,
                    parts);
  };
  while (summary.steps_per_slot > 1 && !fit(2).ok())
    summary.steps_per_slot /= 2;
  const bool is_free = plan.options.slots == kAuto;
  while (is_free && summary.slots > 1 && !fit(summary.slots > 2 ? 2 : 1).ok())
    --summary.slots;
  return Annotate(summary.slots == 1
                      ? "for one step"
                      : Concat("for ", summary.slots, " slots of one step"),
                  fit(1));
}

void AddStageMemory(const Node& root, Plan& summary) {
  ForEachNode(root, [&summary](const Node& node) {
    const int64_t bytes = node.traits().memory;
    summary.stage_bytes =
        SaturatingAdd(summary.stage_bytes, std::max<int64_t>(bytes, 0));
    summary.memory_depends_on_data |=
        bytes < 0 || node.properties().holds_bytes;
  });
}

}  // namespace

absl::Status SizeRing(const std::optional<StepShape>& largest,
                      PhysicalPlan& plan) {
  const std::vector<StepSizes> groups = SizesByGroup(largest, plan);
  int64_t step_bytes = 0;
  for (const StepSizes& sizes : groups) {
    step_bytes = std::max(step_bytes, SaturatingAdd(sizes.first_pass.total(),
                                                    sizes.second_pass.total()));
  }
  Plan& summary = plan.summary;
  summary.steps_per_slot = StepsPerSlot(plan, step_bytes);
  summary.slots =
      SlotCount(plan, SaturatingMultiply(step_bytes, summary.steps_per_slot));
  AddStageMemory(*plan.steps, summary);
  MF_RETURN_IF_ERROR(FitRing(groups, plan));

  RegionSizes all;
  for (const StepSizes& sizes : groups) {
    plan.slot_sizes.emplace_back().Add(sizes.first_pass,
                                       summary.steps_per_slot);
    plan.second_pass_sizes.emplace_back().Add(sizes.second_pass,
                                              summary.steps_per_slot);
    all.Add(plan.slot_sizes.back(), summary.slots);
    all.Add(plan.second_pass_sizes.back(), summary.slots);
    all.Add({.device = plan.resident_bytes()}, 1);
  }
  summary.host_bytes = all.host;
  summary.pinned_bytes = all.staged;
  summary.device_bytes = SaturatingAdd(all.staged, all.device);
  summary.memory_budget = plan.budgets.memory->limit();
  plan.slots_grow = !largest || !plan.ragged_fields.empty();
  summary.memory_depends_on_data |= plan.slots_grow || plan.has_views;
  if (summary.stage_bytes > summary.memory_budget)
    summary.warnings.push_back(Concat(
        "shuffles and caches will take ", FormatBytes(summary.stage_bytes),
        ", which is more than the memory_budget"));
  return absl::OkStatus();
}

int64_t MaxSlots(const PhysicalPlan& plan) {
  constexpr int64_t kMaxTunedSlots = 64;
  const Plan& summary = plan.summary;
  if (plan.options.slots != kAuto || !plan.properties().prefetches_freely) {
    return summary.slots;
  }
  const int64_t slot_bytes = std::max<int64_t>(
      (summary.host_bytes + summary.pinned_bytes + summary.device_bytes -
       plan.resident_bytes() * std::ssize(plan.strategy->groups)) /
          summary.slots,
      1);
  const int64_t more =
      std::min(kRingBytes / slot_bytes,
               (plan.budgets.room() - summary.stage_bytes) / 4 / slot_bytes);
  return std::max(summary.slots,
                  std::min(summary.slots + more, kMaxTunedSlots));
}

}  // namespace mirrorfeed::internal

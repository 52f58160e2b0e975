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
constexpr int64_t kGatheredSlotBytes = 16 * kMiB;
// Large ones are slow, which keeps the producer from taking so many.
constexpr int64_t kStepsOfUnknownSize = 32;

// With a prefetch, slots beyond the fewest are added while the ring stays
// within kRingBytes.
constexpr int64_t kFewestSlots = 3;
constexpr int64_t kHostSlots = 4;
constexpr int64_t kDeviceSlots = 8;
constexpr int64_t kRingBytes = 64 * kMiB;

int64_t StepsPerSlot(const Blueprint& blueprint, int64_t step_bytes) {
  const Properties& properties = blueprint.properties();
  if (properties.may_block) return 1;
  int64_t steps = blueprint.options.steps_per_slot;
  if (steps == kAuto) {
    const int64_t slot_bytes =
        blueprint.Uses(Region::kGathered) ? kGatheredSlotBytes
        : blueprint.Uses(Region::kStaged) ? kStagedSlotBytes
                                          : kHostSlotBytes;
    // A deep prefetch takes a slot for each step, so then they are small.
    const int64_t affordable =
        kRingBytes / SaturatingAdd(properties.prefetch, 1);
    steps = step_bytes == 0 ? kStepsOfUnknownSize
                            : std::min(slot_bytes, affordable) / step_bytes;
    steps = std::max(steps, blueprint.least_steps_per_slot);
  }
  // A slot holds steps of one epoch.
  const int64_t per_epoch = blueprint.options.steps_per_epoch.value_or(
      IsCount(properties.cardinality) ? properties.cardinality : kUnbounded);
  return std::clamp<int64_t>(std::min(steps, per_epoch), 1, kMostStepsPerSlot);
}

int64_t SlotCount(const Blueprint& blueprint, int64_t slot_bytes) {
  if (blueprint.options.slots != kAuto) return blueprint.options.slots;
  const bool in_place =
      !blueprint.Uses(Region::kStaged) && !blueprint.Uses(Region::kGathered);
  const Properties& properties = blueprint.properties();
  const int64_t affordable =
      !properties.prefetches_freely && properties.prefetch == 0
          ? kFewestSlots
          : std::clamp(kRingBytes / std::max<int64_t>(slot_bytes, 1),
                       kFewestSlots, in_place ? kHostSlots : kDeviceSlots);
  // One more than is prefetched, for the step that the trainer has.
  // Slow steps, for which that matters, get a slot each.
  return std::max(affordable,
                  std::min(properties.prefetch, kMostSlots - 1) + 1);
}

// On each device.
int64_t ResidentBytes(const Blueprint& blueprint) {
  int64_t bytes = 0;
  for (const Route& route : blueprint.routes) {
    if (route.recipe)
      bytes = SaturatingAdd(bytes, route.recipe->source.byte_size());
  }
  return bytes;
}

// One step's, in both passes.
struct StepSizes {
  RegionSizes first_pass;
  RegionSizes second_pass;
};

// Refuses so many steps unless they take at most one part in `parts` of each
// budget.
absl::Status CheckFit(const Blueprint& blueprint,
                      const std::vector<StepSizes>& lanes, int64_t steps,
                      int64_t parts) {
  const Budgets& budgets = blueprint.budgets;
  const auto check = [parts](const BudgetPtr& budget, int64_t bytes,
                             int64_t fixed) {
    return bytes <= (budget->limit() - fixed) / parts
               ? absl::OkStatus()
               : budget->TooSmall(SaturatingAdd(bytes, fixed));
  };
  const bool is_on_host = blueprint.mirror->DeviceOf(0).is_host();
  int64_t memory = 0;
  int64_t pinned = 0;
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    RegionSizes sizes;
    sizes.Add(lanes[lane].first_pass, steps);
    sizes.Add(lanes[lane].second_pass, steps);
    const int64_t on_device = SaturatingAdd(sizes.staged, sizes.gathered);
    MF_RETURN_IF_ERROR(
        check(budgets.devices[lane], on_device, ResidentBytes(blueprint)));
    pinned = SaturatingAdd(pinned, sizes.staged);
    memory = SaturatingAdd(
        memory, SaturatingAdd(sizes.host, is_on_host ? on_device : 0));
  }
  MF_RETURN_IF_ERROR(check(budgets.pinned, pinned, 0));
  // Stages that could never fit may not come to need it, as under a take.
  const int64_t in_stages =
      blueprint.plan.stage_bytes < budgets.memory()->limit()
          ? blueprint.plan.stage_bytes
          : 0;
  return check(
      budgets.memory(), SaturatingAdd(memory, pinned),
      SaturatingAdd(in_stages, is_on_host ? ResidentBytes(blueprint) : 0));
}

// It leaves half to the stages and to the trainer, unless that means a single
// slot.
absl::Status FitRing(const std::vector<StepSizes>& lanes,
                     Blueprint& blueprint) {
  Plan& plan = blueprint.plan;
  const auto fit = [&](int64_t parts) {
    return CheckFit(blueprint, lanes, plan.slots * plan.steps_per_slot, parts);
  };
  while (plan.steps_per_slot > 1 && !fit(2).ok()) plan.steps_per_slot /= 2;
  const bool is_free = blueprint.options.slots == kAuto;
  while (is_free && plan.slots > 1 && !fit(plan.slots > 2 ? 2 : 1).ok())
    --plan.slots;
  return Within(plan.slots == 1
                    ? "for one step"
                    : Concat("for ", plan.slots, " slots of one step"),
                fit(1));
}

void AddStageMemory(const Node& root, Plan& plan) {
  ForEachNode(root, [&plan](const Node& node) {
    const int64_t bytes = node.traits().memory;
    plan.stage_bytes =
        SaturatingAdd(plan.stage_bytes, std::max<int64_t>(bytes, 0));
    plan.memory_depends_on_data |= bytes < 0 || node.properties().holds_bytes;
  });
}

}  // namespace

absl::Status SizeRing(const std::optional<StepShape>& largest,
                      Blueprint& blueprint) {
  std::vector<StepSizes> lanes;
  int64_t step_bytes = 0;
  for (const Mirror::Lane& lane : blueprint.mirror->lanes) {
    StepSizes& sizes = lanes.emplace_back();
    if (largest)
      sizes = {blueprint.SizesOf(*largest, lane),
               blueprint.LateSizesOf(*largest, lane)};
    step_bytes = std::max(step_bytes, SaturatingAdd(sizes.first_pass.total(),
                                                    sizes.second_pass.total()));
  }
  Plan& plan = blueprint.plan;
  plan.steps_per_slot = StepsPerSlot(blueprint, step_bytes);
  plan.slots =
      SlotCount(blueprint, SaturatingMultiply(step_bytes, plan.steps_per_slot));
  AddStageMemory(*blueprint.steps, plan);
  MF_RETURN_IF_ERROR(FitRing(lanes, blueprint));

  RegionSizes all;
  for (const StepSizes& sizes : lanes) {
    blueprint.slot_sizes.emplace_back().Add(sizes.first_pass,
                                            plan.steps_per_slot);
    blueprint.late_sizes.emplace_back().Add(sizes.second_pass,
                                            plan.steps_per_slot);
    all.Add(blueprint.slot_sizes.back(), plan.slots);
    all.Add(blueprint.late_sizes.back(), plan.slots);
    all.Add({.gathered = ResidentBytes(blueprint)}, 1);
  }
  plan.host_bytes = all.host;
  plan.pinned_bytes = all.staged;
  plan.device_bytes = SaturatingAdd(all.staged, all.gathered);
  plan.memory_budget = blueprint.budgets.memory()->limit();
  blueprint.slots_grow = !largest || !blueprint.flat_fields.empty();
  plan.memory_depends_on_data |= blueprint.slots_grow || blueprint.has_views;
  if (plan.stage_bytes > plan.memory_budget)
    plan.warnings.push_back(Concat("shuffles and caches will take ",
                                   FormatBytes(plan.stage_bytes),
                                   ", which is more than the memory_budget"));
  return absl::OkStatus();
}

int64_t MostSlots(const Blueprint& blueprint) {
  constexpr int64_t kMostTunedSlots = 64;
  const Plan& plan = blueprint.plan;
  if (blueprint.options.slots != kAuto ||
      !blueprint.properties().prefetches_freely) {
    return plan.slots;
  }
  const int64_t slot_bytes = std::max<int64_t>(
      (plan.host_bytes + plan.pinned_bytes + plan.device_bytes -
       ResidentBytes(blueprint) * std::ssize(blueprint.mirror->lanes)) /
          plan.slots,
      1);
  const int64_t more =
      std::min(std::max<int64_t>(kRingBytes / slot_bytes, 1),
               (blueprint.budgets.room() - plan.stage_bytes) / 4 / slot_bytes);
  return std::max(plan.slots, std::min(plan.slots + more, kMostTunedSlots));
}

}  // namespace mirrorfeed::internal

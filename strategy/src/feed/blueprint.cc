#include "strategy/src/feed/blueprint.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/rewrites/rewrite.h"
#include "runtime/src/tables/box.h"
#include "sharding/src/steps.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kMiB = int64_t{1} << 20;

// Small steps share a slot, up to these sizes for each device, so that a
// hand-over, copy or launch serves many. Host slots should stay in the cache.
constexpr int64_t kHostSlotBytes = kMiB;
constexpr int64_t kStagedSlotBytes = 8 * kMiB;
constexpr int64_t kGatheredSlotBytes = 16 * kMiB;
constexpr int64_t kMostStepsPerSlot = 256;
// Large ones are slow, which keeps the producer from taking so many.
constexpr int64_t kStepsOfUnknownSize = 32;

// Slots beyond the fewest are added while the ring stays within kRingBytes.
constexpr int64_t kFewestSlots = 3;
constexpr int64_t kHostSlots = 4;
constexpr int64_t kDeviceSlots = 8;
constexpr int64_t kRingBytes = 64 * kMiB;
constexpr int64_t kMostSlots = 1024;

absl::Status CheckOptions(const FeedOptions& options, int64_t replicas) {
  const auto check = [](std::string_view name, int64_t value, int64_t least,
                        int64_t most) {
    if (value == kAuto || (value >= least && value <= most)) {
      return absl::OkStatus();
    }
    return InvalidArgument(name, " must be auto or from ", least, " to ", most,
                           ", got ", value);
  };
  MF_RETURN_IF_ERROR(check("slots", options.slots, 1, kMostSlots));
  MF_RETURN_IF_ERROR(
      check("steps_per_slot", options.steps_per_slot, 1, kMostStepsPerSlot));
  MF_RETURN_IF_ERROR(
      check("resident_budget", options.resident_budget, 0, kUnbounded));
  if (options.steps_per_epoch && *options.steps_per_epoch < 1) {
    return InvalidArgument("steps_per_epoch must be at least 1, got ",
                           *options.steps_per_epoch);
  }
  if (options.whole_elements &&
      (replicas != 1 || options.remainder != Remainder::kKeep)) {
    return InvalidArgument(
        "whole_elements needs one replica, and the remainder kept");
  }
  return absl::OkStatus();
}

// The seeds of an example are not those of the pipelines that run.
std::vector<Plan::Stage> DescribeStages(const Node& last,
                                        bool is_example = false) {
  std::vector<Plan::Stage> stages;
  for (const Node* node : Lineage(last)) {
    const Stage& stage = *node->stage();
    stages.push_back({stage.name(), stage.arguments(), node->properties().spec,
                      node->properties().cardinality,
                      is_example ? std::nullopt : stage.drawn_seed()});
    for (const NodePtr& branch : Branches(*node)) {
      stages.back().branches.push_back(
          DescribeStages(*branch, is_example || branch == stage.example()));
    }
  }
  return stages;
}

std::string Outline(const std::vector<Plan::Stage>& stages) {
  std::string outline;
  for (const Plan::Stage& stage : stages) {
    outline += Concat("\n", stage.name, "(", stage.arguments, ") ",
                      stage.cardinality, " ", stage.element);
    for (const auto& branch : stage.branches)
      outline += Concat(" [", Outline(branch), "]");
  }
  return outline;
}

// By number, because rewrites that rename a stage leave its state alike.
std::string StageNumbers(const Node& last) {
  std::string numbers = Concat(last.number(), "(");
  for (const NodePtr& input : last.inputs()) numbers += StageNumbers(*input);
  return numbers + ")";
}

std::string Identity(const Blueprint& blueprint) {
  return Concat(blueprint.options.steps_per_epoch.value_or(0), " ",
                StageNumbers(*blueprint.steps),
                Outline(blueprint.plan.original));
}

std::string PathName(const Route& route) {
  if (route.region == Region::kGathered) return "resident";
  if (route.region == Region::kStaged) return "staged";
  return route.to_device ? "in place" : "host";
}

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
  const int64_t affordable =
      std::clamp(kRingBytes / std::max<int64_t>(slot_bytes, 1), kFewestSlots,
                 in_place ? kHostSlots : kDeviceSlots);
  // One more than is prefetched, for the step that the trainer has.
  // Slow steps, for which that matters, get a slot each.
  const int64_t prefetched = blueprint.properties().prefetch;
  return std::max(affordable, std::min(prefetched, kMostSlots - 1) + 1);
}

void SizeRing(const std::optional<StepShape>& largest, Blueprint& blueprint) {
  std::vector<RegionSizes> step_sizes;
  int64_t step_bytes = 0;
  for (const Mirror::Lane& lane : blueprint.mirror->lanes) {
    step_sizes.push_back(largest ? blueprint.SizesOf(*largest, lane)
                                 : RegionSizes());
    step_bytes = std::max(step_bytes, step_sizes.back().total());
  }
  Plan& plan = blueprint.plan;
  plan.steps_per_slot = StepsPerSlot(blueprint, step_bytes);
  plan.slots =
      SlotCount(blueprint, SaturatingMultiply(step_bytes, plan.steps_per_slot));

  RegionSizes all;
  for (const RegionSizes& step : step_sizes) {
    blueprint.slot_sizes.emplace_back().Add(step, plan.steps_per_slot);
    all.Add(blueprint.slot_sizes.back(), plan.slots);
    for (const Route& route : blueprint.routes) {
      if (route.recipe == nullptr) continue;
      all.Add({.gathered = route.recipe->source.byte_size()}, 1);
    }
  }
  plan.host_bytes = all.host;
  plan.pinned_bytes = all.staged;
  plan.device_bytes = SaturatingAdd(all.staged, all.gathered);
}

void DescribeDelivery(const std::optional<StepShape>& largest,
                      Blueprint& blueprint) {
  Plan& plan = blueprint.plan;
  const Mirror& mirror = *blueprint.mirror;
  plan.threads = mirror.executor->threads();
  for (int replica = 0; replica < std::ssize(mirror.replicas); ++replica) {
    Plan::Share& share = plan.replicas.emplace_back();
    share.device = mirror.DeviceOf(replica).info().name;
    if (largest)
      share.rows = blueprint.split.ShareOf(replica, largest->rows).count;
  }
  for (size_t tensor = 0; tensor < blueprint.tensors.size(); ++tensor) {
    const Route& route = blueprint.routes[blueprint.FieldOf(tensor)];
    plan.routes.push_back(
        {blueprint.tensors[tensor].name, PathName(route), route.reason});
  }
}

absl::Status ListTensors(Blueprint& blueprint) {
  blueprint.tensors = blueprint.properties().spec;
  for (size_t field = 0; field < blueprint.routes.size(); ++field) {
    blueprint.has_views |= blueprint.tensors[field].dtype == DType::kString;
    if (!blueprint.routes[field].is_flat) continue;
    blueprint.flat_fields.push_back(field);
    blueprint.tensors.push_back(
        {blueprint.tensors[field].name + ".offsets", DType::kInt64});
  }
  return ValidateSpec(blueprint.tensors);
}

}  // namespace

int64_t StepShape::ItemsPerRow(size_t field) const {
  return row->bytes(field) /
         static_cast<int64_t>(HoldsBoxes(row->spec()[field].shape)
                                  ? sizeof(Box)
                                  : sizeof(std::string_view));
}

int64_t& RegionSizes::operator[](Region region) {
  if (region == Region::kHost) return host;
  return region == Region::kStaged ? staged : gathered;
}

int64_t RegionSizes::total() const {
  return SaturatingAdd(host, SaturatingAdd(staged, gathered));
}

void RegionSizes::Add(const RegionSizes& other, int64_t times) {
  host = SaturatingAdd(host, SaturatingMultiply(other.host, times));
  staged = SaturatingAdd(staged, SaturatingMultiply(other.staged, times));
  gathered = SaturatingAdd(gathered, SaturatingMultiply(other.gathered, times));
}

// Even an empty tensor has an address of its own.
int64_t Footprint(int64_t bytes) {
  return RoundUp(std::max<int64_t>(bytes, 1), kAlignment);
}

absl::StatusOr<Blueprint> Blueprint::Draw(
    const Dataset& data, const FeedOptions& options,
    std::shared_ptr<const Mirror> mirror) {
  MF_ASSIGN_OR_RETURN(const NodePtr original, data.node());
  const int64_t replicas = std::ssize(mirror->replicas);
  MF_RETURN_IF_ERROR(CheckOptions(options, replicas));
  MF_ASSIGN_OR_RETURN(Optimized optimized,
                      Optimize(original, options.optimize));
  Steps steps = {.batches = optimized.root};
  if (!options.whole_elements) {
    MF_ASSIGN_OR_RETURN(
        steps, SplitIntoSteps(optimized.root, replicas, options.remainder));
  }

  Blueprint blueprint = {.mirror = std::move(mirror),
                         .options = options,
                         .steps = steps.batches,
                         .split = steps.split,
                         .plan = {.original = DescribeStages(*original),
                                  .optimized = DescribeStages(*optimized.root),
                                  .rewrites = std::move(optimized.changes)}};
  blueprint.identity = std::make_shared<std::string>(Identity(blueprint));
  const Properties& properties = blueprint.properties();
  MF_ASSIGN_OR_RETURN(blueprint.routes,
                      ChooseRoutes(properties, options, *blueprint.mirror));
  MF_RETURN_IF_ERROR(ListTensors(blueprint));
  std::optional<StepShape> largest;
  if (properties.largest) {
    const auto shape = blueprint.ShapeOf(Layout::Make(*properties.largest));
    if (shape.ok()) largest = *shape;
  }
  SizeRing(largest, blueprint);
  DescribeDelivery(largest, blueprint);
  return blueprint;
}

bool Blueprint::Uses(Region region) const {
  return std::ranges::count(routes, region, &Route::region) > 0;
}

absl::StatusOr<StepShape> Blueprint::ShapeOf(const LayoutPtr& element) const {
  const absl::StatusOr<int64_t> rows = SharedFirstDim(element->spec());
  // A whole batch is still taken as rows, which threads can share.
  if (options.whole_elements && !(rows.ok() && properties().batch_size)) {
    return StepShape{.row = element, .rows = 1, .has_row_axis = false};
  }
  MF_RETURN_IF_ERROR(
      Within("cannot share the batch among replicas", rows.status()));
  return StepShape{.row = Layout::Make(RowSpec(element->spec())),
                   .rows = *rows};
}

RegionSizes Blueprint::SizesOf(const StepShape& shape,
                               const Mirror::Lane& lane) const {
  RegionSizes sizes;
  const auto add = [&sizes](Region region, int64_t count, int64_t bytes) {
    sizes[region] = SaturatingAdd(sizes[region],
                                  Footprint(SaturatingMultiply(count, bytes)));
  };
  for (const int replica : lane.replicas) {
    const Share share = split.ShareOf(replica, shape.rows);
    for (size_t field = 0; field < routes.size(); ++field) {
      if (routes[field].is_flat) {
        add(routes[field].region,
            SaturatingAdd(
                SaturatingMultiply(share.padded, shape.ItemsPerRow(field)), 1),
            sizeof(int64_t));
      } else {
        add(routes[field].region, share.padded, shape.row->bytes(field));
      }
      // The kernel's instructions travel with what is staged.
      if (routes[field].recipe) add(Region::kStaged, 1, sizeof(GatherPiece));
    }
    if (Uses(Region::kGathered)) {
      add(Region::kStaged, share.count, sizeof(int64_t));
    }
  }
  return sizes;
}

}  // namespace mirrorfeed::internal

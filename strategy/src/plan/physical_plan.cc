#include "strategy/interface/plan/physical_plan.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/check_use.h"
#include "runtime/interface/rewrites/advice.h"
#include "runtime/interface/rewrites/optimize.h"
#include "runtime/interface/stages/inner_pipeline.h"
#include "runtime/interface/stages/map.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "sharding/interface/auto_shard.h"
#include "sharding/interface/names.h"
#include "sharding/interface/steps.h"
#include "strategy/src/plan/describe.h"
#include "strategy/src/plan/offload.h"
#include "strategy/src/plan/ring_size.h"

namespace mirrorfeed::internal {
namespace {

absl::Status CheckOptions(const FeedOptions& options, const Mirror& mirror) {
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
  MF_RETURN_IF_ERROR(
      check("memory_budget", options.memory_budget, 0, kUnbounded));
  MF_RETURN_IF_ERROR(
      check("pinned_budget", options.pinned_budget, 0, kUnbounded));
  MF_RETURN_IF_ERROR(
      check("device_budget", options.device_budget, 0, kUnbounded));
  if (options.steps_per_epoch && *options.steps_per_epoch < 1) {
    return InvalidArgument("steps_per_epoch must be at least 1, got ",
                           *options.steps_per_epoch);
  }
  if (options.whole_elements &&
      (mirror.members.size() != 1 || mirror.worker.count != 1 ||
       options.remainder != Remainder::kKeep || !options.per_replica.empty())) {
    return InvalidArgument(
        "whole_elements needs one replica of one core on one worker, the "
        "remainder kept, and no per-replica function");
  }
  return absl::OkStatus();
}

bool HasRandomMap(const Node& last) {
  return FindNodeOrInner(last, [](const Node& node) {
           const std::vector<MapStep>* const steps = node.stage()->map_steps();
           return steps != nullptr && steps->front().function->seed.has_value();
         }) != nullptr;
}

// Whether a salt could change which elements come, or their order: through the
// seeds that inner stages derive, or a stage that looks at what has been drawn.
bool SaltMayReorder(const Node& last) {
  return FindNode(last, [](const Node& node) {
           const NodePtr inner = node.stage()->example();
           return (inner != nullptr &&
                   (DrawsSeeds(*inner) || SaltMayReorder(*inner))) ||
                  (!node.traits().evaluates.empty() && HasRandomMap(node));
         }) != nullptr;
}

bool TakesAPart(const Node& node) {
  const NodePtr inner = node.stage()->example();
  return node.traits().takes_a_part ||
         (inner != nullptr && FindNode(*inner, TakesAPart) != nullptr);
}

// Workers that divide the data by their own stages must see one order up to
// there, or rows would be lost. AutoShardRewriter sets its parts apart itself.
bool MayDrawApart(const Node& root) {
  return !root.properties().worker && FindNode(root, [](const Node& node) {
                                        return TakesAPart(node) &&
                                               SaltMayReorder(node);
                                      }) == nullptr;
}

// For workers that each draw their own seeds.
absl::Status CheckOwnShards(const Node& root) {
  const Node* shuffle = nullptr;
  const Node* const shard = FindNode(root, [&](const Node& node) {
    const Traits traits = node.traits();
    if (!traits.shards || !traits.takes_a_part) return false;
    shuffle = FindNode(node, [](const Node& earlier) {
      return earlier.traits().shuffling && earlier.stage()->drawn_seed();
    });
    return shuffle != nullptr;
  });
  if (shard == nullptr) return absl::OkStatus();
  return InvalidArgument(
      shard->label(),
      " would lose and repeat rows, because each worker draws "
      "its own order for ",
      shuffle->label(), "; give that a seed, or shard before it");
}

absl::Status PlanSteps(const NodePtr& original, Blueprint::Input input,
                       Blueprint& blueprint) {
  const FeedOptions& options = blueprint.options;
  Plan& plan = blueprint.plan;
  Worker worker = blueprint.mirror->worker;
  worker.shares_seeds = worker.is_in_cluster || options.start;
  plan.sharding = {.workers = worker.count,
                   .worker_index = worker.index,
                   .is_cluster = worker.is_in_cluster};
  Sharded sharded = {original, AutoShardPolicy::kOff,
                     "the trainer builds each worker's dataset"};
  if (input == Blueprint::Input::kOfAllWorkers) {
    std::optional<AutoShardPolicy> saved;
    if (options.start) saved = PolicyOf(*options.start);
    MF_ASSIGN_OR_RETURN(
        sharded, AutoShardFeed(original, options.auto_shard, saved, worker));
    if (sharded.policy == AutoShardPolicy::kOff && MayDrawApart(*original))
      blueprint.salt = worker.index;
  } else {
    if (MayDrawApart(*original)) blueprint.salt = worker.index;
    worker = {};
  }
  if (sharded.policy == AutoShardPolicy::kOff && plan.sharding.workers > 1 &&
      (!plan.sharding.is_cluster || input == Blueprint::Input::kOfAllWorkers ||
       options.auto_shard == AutoShardPolicy::kOff))
    MF_RETURN_IF_ERROR(CheckOwnShards(*original));
  MF_ASSIGN_OR_RETURN(Optimized optimized,
                      Optimize(sharded.root, options.optimize));
  plan.optimized = DescribeStages(*optimized.root);
  plan.rewrites = std::move(optimized.changes);
  plan.sharding.policy = sharded.policy;
  plan.sharding.reason = std::move(sharded.reason);
  plan.warnings = Advise(*sharded.root);
  if (const absl::Status hint = CheckNoHint(*sharded.root); !hint.ok())
    plan.warnings.emplace_back(hint.message());
  if (sharded.policy == AutoShardPolicy::kData) {
    plan.sharding.shared_work = SharedWork(*optimized.root);
  } else if (worker.count > 1 && sharded.policy != AutoShardPolicy::kOff &&
             !worker.is_in_cluster && !options.steps_per_epoch &&
             optimized.root->properties().cardinality != kInfinite) {
    plan.warnings.push_back(
        Concat("under ", AutoShardPolicyName(sharded.policy),
               ", workers with no cluster may take different numbers of steps; "
               "start them with mpirun, set steps_per_epoch, or use DATA"));
  }

  Steps steps = {.batches = optimized.root};
  if (!options.whole_elements) {
    MF_ASSIGN_OR_RETURN(
        steps, SplitIntoSteps(optimized.root, blueprint.mirror->replicas(),
                              options.remainder, sharded.policy, worker));
  }
  blueprint.steps = std::move(steps.batches);
  blueprint.split = steps.split;
  return absl::OkStatus();
}

// Each is held to what a map in its place would be.
absl::Status CheckPerReplica(const NodePtr& original,
                             const std::vector<ReplicaFunction>& functions) {
  Dataset mapped(original);
  for (const auto& [function, field] : functions) {
    // A share has other shapes than a batch, so a map may not fit where they
    // do.
    if (!mapped.status().ok()) break;
    MF_RETURN_IF_ERROR(
        Within(function.def()->name,
               CheckUseOf(*function.def(), field, **mapped.node())));
    mapped = mapped.Map(function, {.field = field});
  }
  return absl::OkStatus();
}

absl::Status PlanRoutes(const NodePtr& original, Blueprint& blueprint) {
  const FeedOptions& options = blueprint.options;
  MF_RETURN_IF_ERROR(
      Within("per_replica", CheckPerReplica(original, options.per_replica)));
  MF_ASSIGN_OR_RETURN(
      std::vector<FieldSharding> shardings,
      Within("shardings",
             PlaceFields(*original, options.shardings, blueprint.mirror->cores,
                         blueprint.plan.warnings)));
  MF_ASSIGN_OR_RETURN(
      blueprint.routes,
      ChooseRoutes(blueprint.properties(), options, std::move(shardings),
                   *blueprint.mirror, blueprint.budgets.resident));
  blueprint.tensors = blueprint.properties().spec;
  for (size_t field = 0; field < blueprint.routes.size(); ++field) {
    blueprint.has_views |= blueprint.tensors[field].dtype == DType::kString;
    blueprint.lists_tensors |= blueprint.routes[field].is_listed();
    if (!blueprint.routes[field].is_flat) continue;
    blueprint.flat_fields.push_back(field);
    blueprint.tensors.push_back(
        {blueprint.tensors[field].name + ".offsets", DType::kInt64});
  }
  MF_RETURN_IF_ERROR(ValidateSpec(blueprint.tensors));
  return OffloadFunctions(blueprint);
}

void AddTensor(Region region, int64_t count, int64_t bytes,
               RegionSizes& sizes) {
  sizes[region] =
      SaturatingAdd(sizes[region], Footprint(SaturatingMultiply(count, bytes)));
}

// 0 where a function refuses the share, which the second pass then reports.
int64_t TileBytes(const Route& route, const FieldSpec& share, int core) {
  const absl::StatusOr<FieldSpec> whole = route.Delivered(share);
  const std::optional<Tile> tile =
      whole.ok() ? route.sharding.TileOf(whole->shape, core) : std::nullopt;
  return tile ? FieldBytes(whole->dtype, tile->shape) : 0;
}

}  // namespace

int64_t StepShape::ItemsPerRow(size_t field) const {
  return row->bytes(field) /
         static_cast<int64_t>(HoldsBoxes(row->spec()[field].shape)
                                  ? sizeof(Box)
                                  : sizeof(std::string_view));
}

FieldSpec StepShape::ShareSpec(size_t field, int64_t count) const {
  const FieldSpec& one = row->spec()[field];
  return {one.name, one.dtype,
          has_row_axis ? one.shape.Stacked(count) : one.shape};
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

absl::StatusOr<Blueprint> Blueprint::Draw(const Dataset& data,
                                          const FeedOptions& options,
                                          std::shared_ptr<const Mirror> mirror,
                                          Input input) {
  MF_ASSIGN_OR_RETURN(const NodePtr original, data.node());
  MF_RETURN_IF_ERROR(CheckOptions(options, *mirror));
  Blueprint blueprint = {.mirror = std::move(mirror),
                         .options = options,
                         .plan = {.original = DescribeStages(*original)}};
  MF_ASSIGN_OR_RETURN(blueprint.budgets,
                      Budgets::For(options, *blueprint.mirror));
  MF_RETURN_IF_ERROR(PlanSteps(original, input, blueprint));

  MF_RETURN_IF_ERROR(PlanRoutes(original, blueprint));

  std::optional<StepShape> largest;
  if (const std::optional<ElementSpec>& spec = blueprint.properties().largest) {
    const auto shape = blueprint.ShapeOf(Layout::Make(*spec));
    if (shape.ok()) largest = *shape;
  }
  blueprint.least_steps_per_slot = StepsToDecodeTogether(largest, blueprint);
  MF_RETURN_IF_ERROR(SizeRing(largest, blueprint));
  blueprint.least_steps_per_slot =
      std::min(blueprint.least_steps_per_slot, blueprint.plan.steps_per_slot);
  WarnOfSmallDecodes(largest, blueprint);
  DescribeDelivery(largest, blueprint);
  return blueprint;
}

bool Blueprint::Uses(Region region) const {
  return std::ranges::count(routes, region, &Route::region) > 0;
}

absl::StatusOr<StepShape> Blueprint::ShapeOf(const LayoutPtr& element) const {
  const absl::StatusOr<int64_t> rows = SharedFirstDim(element->spec());
  // A whole batch is still taken as rows, which threads can share.
  if (options.whole_elements && !(rows.ok() && properties().is_batch)) {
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
  for (const int member : lane.members) {
    const Share share = split.ShareOf(member / mirror->cores, shape.rows);
    const int core = member % mirror->cores;
    for (size_t field = 0; field < routes.size(); ++field) {
      const Route& route = routes[field];
      const int64_t row_bytes = shape.row->bytes(field);
      if (route.is_late()) {
        if (core == 0) AddTensor(Region::kHost, share.padded, row_bytes, sizes);
      } else if (route.has_cores) {
        AddTensor(route.region, 1,
                  TileBytes(route, shape.ShareSpec(field, share.padded), core),
                  sizes);
      } else if (route.decoding || !route.device_ops.empty()) {
        AddTensor(route.decoding ? Region::kHost : Region::kStaged, share.count,
                  row_bytes, sizes);
        AddTensor(route.region, share.padded, DeliveredRowBytes(shape, field),
                  sizes);
      } else {
        AddTensor(route.region, share.padded, row_bytes, sizes);
      }
      // The kernel's instructions travel with what is staged.
      if (route.region == Region::kGathered && !route.decoding)
        AddTensor(Region::kStaged, 1, sizeof(GatherPiece), sizes);
    }
    if (has_resident_source())
      AddTensor(Region::kStaged, share.count, sizeof(int64_t), sizes);
  }
  return sizes;
}

RegionSizes Blueprint::LateSizesOf(const StepShape& shape,
                                   const Mirror::Lane& lane) const {
  RegionSizes sizes;
  for (const int member : lane.members) {
    const int64_t rows =
        split.ShareOf(member / mirror->cores, shape.rows).padded;
    for (size_t field = 0; field < routes.size(); ++field) {
      const Route& route = routes[field];
      if (route.is_flat) {
        AddTensor(route.region,
                  SaturatingAdd(
                      SaturatingMultiply(rows, shape.ItemsPerRow(field)), 1),
                  sizeof(int64_t), sizes);
      } else if (route.is_late()) {
        AddTensor(route.region, 1,
                  TileBytes(route, shape.ShareSpec(field, rows),
                            member % mirror->cores),
                  sizes);
      }
    }
  }
  return sizes;
}

}  // namespace mirrorfeed::internal

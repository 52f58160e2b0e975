#include "strategy/src/plan/physical_plan.h"

#include <algorithm>
#include <cassert>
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
#include "sharding/interface/auto_shard.h"
#include "sharding/interface/feed_sharding.h"
#include "sharding/interface/names.h"
#include "sharding/interface/steps.h"
#include "strategy/src/checkpoint/position.h"
#include "strategy/src/paths/two_pass_path.h"
#include "strategy/src/plan/describe.h"
#include "strategy/src/plan/offload.h"
#include "strategy/src/plan/ring_size.h"
#include "strategy/src/plan/sequences.h"
#include "strategy/src/plan/storage.h"

namespace mirrorfeed::internal {
namespace {

absl::Status CheckOptions(const FeedOptions& options,
                          const StrategyState& strategy) {
  const auto check = [](std::string_view name, int64_t value, int64_t least,
                        int64_t most) {
    if (value == kAuto || (value >= least && value <= most)) {
      return absl::OkStatus();
    }
    return InvalidArgument(name, " must be auto or from ", least, " to ", most,
                           ", got ", value);
  };
  MF_RETURN_IF_ERROR(check("slots", options.slots, 1, kMaxSlots));
  MF_RETURN_IF_ERROR(
      check("steps_per_slot", options.steps_per_slot, 1, kMaxStepsPerSlot));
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
      (strategy.replica_cores.size() != 1 || strategy.worker.count != 1 ||
       options.remainder != Remainder::kKeep || !options.per_replica.empty())) {
    return InvalidArgument(
        "whole_elements needs one replica of one core on one worker, the "
        "remainder kept, and no per-replica function");
  }
  return absl::OkStatus();
}

void WarnOfEvenShares(PhysicalPlan& plan) {
  if (plan.has_share_ends || plan.properties().batch_size) return;
  const Node* const balancer =
      FindNodeOrInner(*plan.steps, [](const Node& node) {
        return node.stage()->ForReplicas(1, 1) != nullptr;
      });
  if (balancer == nullptr) return;
  plan.summary.warnings.push_back(
      Concat("replicas share the batches of ", balancer->label(),
             " by rows and not by cost, because a later stage takes whole "
             "batches; make it the last stage that looks at them"));
}

absl::Status PlanSteps(const NodePtr& original, PhysicalPlan::Input input,
                       PhysicalPlan& plan) {
  const FeedOptions& options = plan.options;
  Plan& summary = plan.summary;
  const ParallelRanks& ranks = plan.strategy->grid.ranks;
  Worker worker = plan.strategy->data_worker();
  worker.shares_seeds = worker.is_in_cluster || options.start;
  summary.sharding = {.workers = plan.strategy->worker.count,
                      .worker_index = plan.strategy->worker.index,
                      .is_cluster = worker.is_in_cluster,
                      .ranks = ranks};
  const bool is_own_dataset = input == PhysicalPlan::Input::kOfThisWorker;
  ShardingRequest request = {.worker = worker,
                             .ranks = ranks,
                             .policy = options.auto_shard,
                             .is_own_dataset = is_own_dataset};
  if (options.start && !is_own_dataset)
    request.saved_policy = PolicyOf(*options.start);
  MF_ASSIGN_OR_RETURN(FeedShard shard, ShardForFeed(original, request));
  Sharded& sharded = shard.sharded;
  plan.salt = shard.salt;
  // Nothing more is divided among the workers.
  if (is_own_dataset) worker = {};
  MF_ASSIGN_OR_RETURN(Optimized optimized,
                      Optimize(sharded.root, options.optimize));
  summary.optimized = DescribeStages(*optimized.root);
  summary.rewrites = std::move(optimized.changes);
  summary.sharding.policy = sharded.policy;
  summary.sharding.reason = std::move(sharded.reason);
  summary.sharding.is_in_lockstep =
      summary.sharding.is_cluster && !plan.has_one_order();
  summary.warnings = Advise(*sharded.root);
  if (const absl::Status hint = CheckNoHint(*sharded.root); !hint.ok())
    summary.warnings.emplace_back(hint.message());
  if (sharded.policy == AutoShardPolicy::kData) {
    summary.sharding.shared_work = DescribeRedundantWork(*optimized.root);
    plan.evaluates_all_rows = EvaluatesAllRows(*optimized.root);
  } else if (worker.count > 1 && sharded.policy != AutoShardPolicy::kOff &&
             !worker.is_in_cluster && !options.steps_per_epoch &&
             optimized.root->properties().cardinality != kInfinite) {
    summary.warnings.push_back(
        Concat("under ", AutoShardPolicyName(sharded.policy),
               ", workers with no cluster may take different numbers of steps; "
               "start them with mpirun, set steps_per_epoch, or use DATA"));
  }

  Steps steps = {.batches = optimized.root};
  if (!options.whole_elements) {
    MF_ASSIGN_OR_RETURN(
        steps, SplitIntoSteps(optimized.root, plan.strategy->replicas(),
                              options.remainder, sharded.policy, worker));
  }
  plan.steps = std::move(steps.batches);
  plan.split = steps.split;
  plan.has_share_ends = steps.has_share_ends;
  if (worker.count * plan.strategy->replicas() > 1) WarnOfEvenShares(plan);
  return absl::OkStatus();
}

// Each function must pass the checks that a map of it would.
absl::Status CheckPerReplica(const NodePtr& original,
                             const std::vector<ReplicaFunction>& functions) {
  Dataset mapped(original);
  for (const auto& [function, field] : functions) {
    // A share has other shapes than a batch, so a map may not fit where they
    // do.
    if (!mapped.status().ok()) break;
    MF_RETURN_IF_ERROR(
        Annotate(function.def()->name,
                 CheckUseOf(*function.def(), field, **mapped.node())));
    mapped = mapped.Map(function, {.field = field});
  }
  return absl::OkStatus();
}

absl::Status PlanRoutes(const NodePtr& original, PhysicalPlan& plan) {
  const FeedOptions& options = plan.options;
  MF_RETURN_IF_ERROR(
      Annotate("per_replica", CheckPerReplica(original, options.per_replica)));
  MF_ASSIGN_OR_RETURN(
      std::vector<FieldSharding> shardings,
      Annotate("shardings",
               PlaceFields(*original, options.shardings, plan.strategy->cores,
                           plan.summary.warnings)));
  MF_ASSIGN_OR_RETURN(
      plan.routes,
      ChooseRoutes(plan.properties(), options, std::move(shardings),
                   *plan.strategy, plan.budgets.resident));
  plan.tensors = plan.properties().spec;
  for (size_t field = 0; field < plan.routes.size(); ++field) {
    plan.has_views |= plan.tensors[field].dtype == DType::kString;
    plan.has_tiles |= plan.routes[field].traits().has_tiles;
    if (!plan.routes[field].is_ragged) continue;
    plan.ragged_fields.push_back(field);
    plan.tensors.push_back(
        {plan.tensors[field].name + ".offsets", DType::kInt64});
  }
  MF_RETURN_IF_ERROR(ValidateSpec(plan.tensors));
  MF_RETURN_IF_ERROR(PlanSequences(plan));
  for (const FieldSpec& tensor : plan.tensors)
    plan.summary.tensors.push_back(tensor.name);
  return OffloadFunctions(plan);
}

}  // namespace

absl::StatusOr<PhysicalPlan> PhysicalPlan::BuildSteps(
    const Dataset& data, const FeedOptions& options,
    std::shared_ptr<const StrategyState> strategy, Input input) {
  MF_ASSIGN_OR_RETURN(const NodePtr original, data.node());
  MF_RETURN_IF_ERROR(CheckOptions(options, *strategy));
  PhysicalPlan plan = {.strategy = std::move(strategy),
                       .options = options,
                       .summary = {.original = DescribeStages(*original)}};
  MF_ASSIGN_OR_RETURN(plan.budgets, Budgets::For(options, *plan.strategy));
  plan.reads = std::make_shared<ReadScheduler>(
      plan.budgets.memory, plan.strategy->host_memory,
      plan.strategy->executor->threads());
  MF_RETURN_IF_ERROR(PlanSteps(original, input, plan));
  return plan;
}

absl::StatusOr<PhysicalPlan> PhysicalPlan::Build(
    const Dataset& data, const FeedOptions& options,
    std::shared_ptr<const StrategyState> strategy, Input input) {
  MF_ASSIGN_OR_RETURN(PhysicalPlan plan,
                      BuildSteps(data, options, std::move(strategy), input));
  MF_RETURN_IF_ERROR(PlanRoutes(*data.node(), plan));

  std::optional<StepShape> largest;
  if (const std::optional<ElementSpec>& spec = plan.properties().largest) {
    const auto shape = plan.ShapeOf(Layout::Make(*spec));
    if (shape.ok()) largest = *shape;
  }
  plan.min_steps_per_slot = StepsForOperators(largest, plan);
  MF_RETURN_IF_ERROR(SizeRing(largest, plan));
  plan.min_steps_per_slot =
      std::min(plan.min_steps_per_slot, plan.summary.steps_per_slot);
  WarnOfSmallOperatorBatches(largest, plan);
  DescribeDelivery(largest, plan);
  DescribeStorage(plan);
  return plan;
}

RunContext PhysicalPlan::MakeRunContext() const {
  return {.executor = strategy->executor.get(),
          .memory = budgets.memory,
          .salt = salt,
          .files = files,
          .reads = reads,
          .prefers_indexes = skips_others_rows()};
}

bool PhysicalPlan::Uses(Region region) const {
  if (has_cu_seqlens() && cu_seqlens.traits().region == region) return true;
  return std::ranges::any_of(routes, [region](const Route& route) {
    return route.traits().region == region;
  });
}

int64_t PhysicalPlan::resident_bytes() const {
  int64_t bytes = 0;
  for (const Route& route : routes)
    bytes = SaturatingAdd(bytes, route.traits().resident_bytes);
  return bytes;
}

absl::StatusOr<StepShape> PhysicalPlan::ShapeOf(
    const LayoutPtr& element) const {
  const absl::StatusOr<int64_t> rows = SharedFirstDim(element->spec());
  // A whole batch is still taken as rows, which threads can share.
  if (options.whole_elements && !(rows.ok() && properties().is_batch)) {
    return StepShape{.row = element, .rows = 1, .has_row_axis = false};
  }
  MF_RETURN_IF_ERROR(
      Annotate("cannot share the batch among replicas", rows.status()));
  return StepShape{.row = Layout::Make(RowSpec(element->spec())),
                   .rows = *rows};
}

void PhysicalPlan::LayOut(const StepShape& shape, StepLayout& layout) const {
  layout.shape = shape;
  layout.shares.clear();
  layout.fields.clear();
  layout.sizes.assign(strategy->groups.size(), {});
  for (int replica = 0; replica < strategy->replicas(); ++replica) {
    const Share& share = layout.shares.emplace_back(ShareOf(replica, shape));
    for (int core = 0; core < strategy->cores; ++core) {
      RegionSizes& sizes =
          layout.sizes[strategy
                           ->replica_cores[strategy->ReplicaCoreIndex(replica,
                                                                      core)]
                           .group];
      for (const Route& route : routes) {
        const ShareLayout& field =
            layout.fields.emplace_back(route.path->LayOut(shape, share, core));
        assert(core == 0 || !field.rows);
        if (field.rows) sizes.AddRange(field.rows->region, field.rows->bytes);
        if (field.tensor)
          sizes.AddRange(field.tensor->region, field.tensor->bytes);
        sizes.staged = SaturatingAdd(sizes.staged, field.argument_bytes);
      }
    }
  }
}

std::vector<RegionSizes> PhysicalPlan::SecondPassSizes(
    const StepLayout& layout) const {
  std::vector<RegionSizes> sizes(strategy->groups.size());
  for (const Route& route : routes) {
    const TwoPassPath* const path = route.path->two_pass();
    if (path == nullptr) continue;
    for (int i = 0; i < std::ssize(strategy->replica_cores); ++i) {
      const int64_t rows = layout.shares[i / strategy->cores].padded;
      sizes[strategy->replica_cores[i].group].AddRange(
          path->traits().region,
          path->ExpectedBytes(layout.shape, rows, i % strategy->cores));
    }
  }
  for (int i = 0; has_cu_seqlens() && i < std::ssize(strategy->replica_cores);
       ++i) {
    const ShareLayout list = cu_seqlens.path->LayOut(
        layout.shape, layout.shares[i / strategy->cores], i % strategy->cores);
    if (!list.tensor) continue;
    sizes[strategy->replica_cores[i].group].AddRange(
        list.tensor->region,
        SaturatingMultiply(list.tensor->bytes,
                           options.micro_batch_size ? 2 : 1));
  }
  return sizes;
}

}  // namespace mirrorfeed::internal

#include "strategy/src/plan/describe.h"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {
namespace {

// The seeds of an example are not those of the pipelines that run.
std::vector<Plan::Stage> DescribeLineage(const Node& last, bool is_example) {
  std::vector<Plan::Stage> stages;
  for (const Node* node : Lineage(last)) {
    const Stage& stage = *node->stage();
    stages.push_back({stage.name(), node->arguments(), node->properties().spec,
                      node->properties().cardinality,
                      is_example ? std::nullopt : stage.drawn_seed()});
    for (const NodePtr& branch : Branches(*node)) {
      stages.back().branches.push_back(DescribeLineage(
          *branch, is_example || branch == node->inner_example()));
    }
  }
  return stages;
}

RoutePath PathTakenBy(const Route& route) {
  if (route.traits().resident_bytes > 0) return RoutePath::kResident;
  if (route.traits().region != Region::kHost) return RoutePath::kStaged;
  return route.to_device ? RoutePath::kInPlace : RoutePath::kHost;
}

Plan::Core DescribeCore(const PhysicalPlan& plan,
                        const std::optional<StepShape>& largest, int replica,
                        int core) {
  Plan::Core described = {
      plan.strategy->DeviceOf(plan.strategy->ReplicaCoreIndex(replica, core))
          .info()
          .name};
  for (size_t field = 0; field < plan.routes.size(); ++field) {
    const Route& route = plan.routes[field];
    std::optional<Tile> tile = route.sharding.TileOf({}, core);
    if (!tile) continue;
    if (largest && !route.is_ragged) {
      const auto whole = route.per_replica.ResultFor(largest->ShareSpec(
          field, plan.split.ShareOf(replica, largest->rows).padded));
      if (whole.ok()) tile = route.sharding.TileOf(whole->shape, core);
    }
    std::vector<std::string> ranges;
    for (size_t axis = 0; tile && axis < tile->shape.size(); ++axis)
      ranges.push_back(Concat(tile->start[axis], ":",
                              tile->start[axis] + tile->shape[axis]));
    described.tiles[plan.tensors[field].name] =
        ranges.empty() ? "" : Concat("[", absl::StrJoin(ranges, ", "), "]");
  }
  return described;
}

}  // namespace

std::vector<Plan::Stage> DescribeStages(const Node& last) {
  return DescribeLineage(last, /*is_example=*/false);
}

void DescribeDelivery(const std::optional<StepShape>& largest,
                      PhysicalPlan& plan) {
  Plan& summary = plan.summary;
  const StrategyState& strategy = *plan.strategy;
  summary.threads = strategy.executor->threads();
  summary.steps_per_pass = plan.properties().cardinality;
  for (int replica = 0; replica < strategy.replicas(); ++replica) {
    Plan::Share& share = summary.replicas.emplace_back();
    share.device =
        strategy.DeviceOf(strategy.ReplicaCoreIndex(replica, 0)).info().name;
    if (largest) share.rows = plan.split.ShareOf(replica, largest->rows).count;
    for (int core = 0; core < strategy.cores && strategy.cores > 1; ++core)
      share.cores.push_back(DescribeCore(plan, largest, replica, core));
  }
  for (size_t tensor = 0; tensor < plan.tensors.size(); ++tensor) {
    const Route& route = plan.RouteOf(tensor);
    summary.routes.push_back({plan.tensors[tensor].name, PathTakenBy(route),
                              route.reason, route.sharding.ToString(),
                              route.sharding_source});
  }
  if (largest && largest->has_row_axis && largest->rows > 0 &&
      largest->rows < plan.split.replicas) {
    summary.warnings.push_back(Concat(
        "a step has at most ", largest->rows, " rows for ", plan.split.replicas,
        " replicas, so some never get one; the batch size is the global one"));
  }
}

}  // namespace mirrorfeed::internal

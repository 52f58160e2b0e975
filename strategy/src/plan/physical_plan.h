// All that is decided about a feed before it runs.

#ifndef MIRRORFEED_STRATEGY_PLAN_PHYSICAL_PLAN_H_
#define MIRRORFEED_STRATEGY_PLAN_PHYSICAL_PLAN_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/feed_context.h"
#include "io/interface/file_monitor.h"
#include "io/interface/read_scheduler.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/plan.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "sharding/interface/replica_split.h"
#include "strategy/src/plan/budgets.h"
#include "strategy/src/plan/routes.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed::internal {

struct FeedIdentity;

inline constexpr std::string_view kCuSeqlens = "cu_seqlens";

// What the paths need in a slot for a step of one shape.
struct StepLayout {
  StepShape shape;
  // By replica.
  std::vector<Share> shares;
  // By replica core, then field.
  std::vector<ShareLayout> fields;
  // By device group: the sum of those.
  std::vector<RegionSizes> sizes;
};

struct PhysicalPlan {
  enum class Input : uint8_t { kOfAllWorkers, kOfThisWorker };

  static absl::StatusOr<PhysicalPlan> Build(
      const Dataset& data, const FeedOptions& options,
      std::shared_ptr<const StrategyState> strategy, Input input);
  // Just what decides the steps' elements: nothing is laid out for delivery.
  static absl::StatusOr<PhysicalPlan> BuildSteps(
      const Dataset& data, const FeedOptions& options,
      std::shared_ptr<const StrategyState> strategy, Input input);

  // For the cursors of `steps`.
  RunContext MakeRunContext() const;

  const Properties& properties() const { return steps->properties(); }
  // Whether any of the trainer's tensors lies there.
  bool Uses(Region region) const;
  bool sends_to_devices() const {
    return Uses(Region::kStaged) || Uses(Region::kDevice);
  }
  bool has_second_pass() const {
    return has_cu_seqlens() ||
           std::ranges::any_of(routes, [](const Route& route) {
             return route.path->two_pass() != nullptr;
           });
  }
  bool has_cu_seqlens() const { return cu_seqlens.path != nullptr; }
  // Whether anything but the copy may read a slot's host memory.
  bool trainer_sees_host_memory() const {
    return Uses(Region::kHost) || std::ranges::any_of(routes, &Route::to_host);
  }
  // Whether all workers go through the same batches.
  bool has_one_order() const {
    return summary.sharding.ranks.data.size == 1 ||
           summary.sharding.policy == AutoShardPolicy::kData;
  }
  // Whether it can tell a step's rows and loss tokens over all workers.
  bool knows_others_rows() const {
    return summary.sharding.is_cluster || has_one_order();
  }
  bool exchanges_loss_tokens() const {
    return loss_field && summary.sharding.is_in_lockstep;
  }
  // Whether it goes through other workers' rows without needing their bytes.
  bool skips_others_rows() const {
    return summary.sharding.policy == AutoShardPolicy::kData &&
           summary.sharding.workers > 1 && !evaluates_all_rows;
  }
  // An index of Slot::core_tensors.
  size_t CoreTensorIndex(int64_t step, int replica_core, size_t tensor) const {
    return (step * strategy->replica_cores.size() + replica_core) *
               tensors.size() +
           tensor;
  }
  // On each device.
  int64_t resident_bytes() const;
  bool has_resident_source() const { return resident_bytes() > 0; }
  // The index in `tensors` of a ragged field's offsets.
  size_t OffsetsOf(size_t field) const {
    return routes.size() +
           (std::ranges::find(ragged_fields, field) - ragged_fields.begin());
  }
  bool IsCuSeqlens(size_t tensor) const {
    return tensor == routes.size() + ragged_fields.size();
  }
  const Route& RouteOf(size_t tensor) const {
    return IsCuSeqlens(tensor) ? cu_seqlens : routes[FieldOf(tensor)];
  }
  // For any tensor but cu_seqlens.
  size_t FieldOf(size_t tensor) const {
    return tensor < routes.size() ? tensor
                                  : ragged_fields[tensor - routes.size()];
  }

  absl::StatusOr<StepShape> ShapeOf(const LayoutPtr& element) const;
  std::span<const int64_t> ShareEndsOf(const Table& batches) const {
    return has_share_ends ? batches.origin().share_ends()
                          : std::span<const int64_t>();
  }
  Share ShareOf(int64_t replica, const StepShape& shape) const {
    return split.ShareOf(replica, shape.rows, shape.share_ends());
  }
  // A row as the trainer sees it, of a field that has no tiles.
  const Shape& DeliveredRow(const StepShape& shape, size_t field) const {
    const std::optional<Shape>& row = routes[field].traits().delivered_row;
    return row ? *row : shape.row->spec()[field].shape;
  }

  // Overwrites `layout`, and reuses its memory.
  void LayOut(const StepShape& shape, StepLayout& layout) const;
  // By device group: what to set aside for the second pass of such a step.
  std::vector<RegionSizes> SecondPassSizes(const StepLayout& layout) const;

  std::shared_ptr<const StrategyState> strategy;
  FeedOptions options;
  Budgets budgets;
  std::shared_ptr<FeedContext> feed_context =
      std::make_shared<FeedContext>(options.trace);
  NodePtr steps;
  ReplicaSplit split;
  // Whether a step's table may have share_ends.
  bool has_share_ends = false;
  // Under DATA, whether a stage needs the bytes of other workers' rows too.
  bool evaluates_all_rows = false;
  // See RunContext.
  uint64_t salt = 0;
  std::vector<Route> routes;
  // It has no path unless the options ask for it.
  Route cu_seqlens;
  // The field whose loss tokens are counted.
  std::optional<size_t> loss_field;
  // Whether it computes that field of other workers' rows, to count theirs.
  bool counts_others_rows = false;
  // What a replica has: the fields, the offsets of each ragged one, and then
  // any cu_seqlens.
  ElementSpec tensors;
  std::vector<size_t> ragged_fields;
  // Whether any path has tiles.
  bool has_tiles = false;
  // Whether a slot has strings, which point into what its steps were made from.
  bool has_views = false;
  bool slots_grow = false;
  // What a slot takes however slow its steps are, while memory lasts.
  int64_t min_steps_per_slot = 1;
  // By device group. Zeros if the largest step is unknown.
  std::vector<RegionSizes> slot_sizes;
  std::vector<RegionSizes> second_pass_sizes;
  Plan summary;
  // Once it runs, only the feed's thread uses it.
  std::shared_ptr<FileMonitor> files = std::make_shared<FileMonitor>();
  std::shared_ptr<ReadScheduler> reads;
  // Null unless it is to run.
  std::shared_ptr<const FeedIdentity> identity;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_PHYSICAL_PLAN_H_

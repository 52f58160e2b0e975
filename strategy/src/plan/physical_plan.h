// All that is decided about a feed before it runs.

#ifndef MIRRORFEED_STRATEGY_PLAN_PHYSICAL_PLAN_H_
#define MIRRORFEED_STRATEGY_PLAN_PHYSICAL_PLAN_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/feed_context.h"
#include "io/interface/file_monitor.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/plan.h"
#include "runtime/interface/graph/node.h"
#include "sharding/interface/replica_split.h"
#include "strategy/interface/strategy_state.h"
#include "strategy/src/plan/budgets.h"
#include "strategy/src/plan/routes.h"

namespace mirrorfeed::internal {

struct FeedIdentity;

// A step as so many rows of one layout.
struct StepShape {
  // For a flat field: the dynamic tensors or strings in a row, which each have
  // an offset.
  int64_t ItemsPerRow(size_t field) const;
  // That of a replica's tensor, with so many rows.
  FieldSpec ShareSpec(size_t field, int64_t count) const;

  LayoutPtr row;
  int64_t rows = 0;
  // If not, the one row is the whole element, and its tensors get no row axis.
  bool has_row_axis = true;
};

// The bytes of each Region of a slot, on one device group.
struct RegionSizes {
  int64_t host = 0;
  int64_t staged = 0;
  int64_t gathered = 0;

  int64_t& operator[](Region region);
  int64_t total() const;
  void Add(const RegionSizes& other, int64_t times);
};

// What a range of so many bytes takes up in a slot.
int64_t Footprint(int64_t bytes);

struct PhysicalPlan {
  enum class Input : uint8_t { kOfAllWorkers, kOfThisWorker };

  static absl::StatusOr<PhysicalPlan> Build(
      const Dataset& data, const FeedOptions& options,
      std::shared_ptr<const StrategyState> strategy, Input input);

  const Properties& properties() const { return steps->properties(); }
  bool Uses(Region region) const;
  bool sends_to_devices() const {
    return Uses(Region::kStaged) || Uses(Region::kGathered);
  }
  bool has_second_pass() const {
    return std::ranges::any_of(routes, &Route::is_late);
  }
  // Whether anything but the copy may read a slot's host memory.
  bool trainer_sees_host_memory() const {
    return Uses(Region::kHost) || std::ranges::any_of(routes, &Route::to_host);
  }
  // Whether all workers go through the same batches.
  bool has_one_order() const {
    return summary.sharding.workers == 1 ||
           summary.sharding.policy == AutoShardPolicy::kData;
  }
  // An index of Slot::listed.
  size_t ListedAt(int64_t step, int replica_core, size_t tensor) const {
    return (step * strategy->replica_cores.size() + replica_core) *
               tensors.size() +
           tensor;
  }
  bool has_resident_source() const {
    return std::ranges::any_of(
        routes, [](const Route& route) { return route.recipe.has_value(); });
  }
  size_t FieldOf(size_t tensor) const {
    return tensor < routes.size() ? tensor
                                  : flat_fields[tensor - routes.size()];
  }

  absl::StatusOr<StepShape> ShapeOf(const LayoutPtr& element) const;
  // A row as the trainer sees it, of a field whose route is not listed.
  const Shape& DeliveredRow(const StepShape& shape, size_t field) const {
    return routes[field].decoding ? routes[field].decoding->image
                                  : shape.row->spec()[field].shape;
  }
  int64_t DeliveredRowBytes(const StepShape& shape, size_t field) const {
    return FieldBytes(tensors[field].dtype, DeliveredRow(shape, field));
  }

  // The most that one such step needs.
  RegionSizes SizesOf(const StepShape& shape,
                      const StrategyState::DeviceGroup& group) const;
  // The same for its second pass, but for the values of flat fields.
  RegionSizes LateSizesOf(const StepShape& shape,
                          const StrategyState::DeviceGroup& group) const;

  std::shared_ptr<const StrategyState> strategy;
  FeedOptions options;
  Budgets budgets;
  std::shared_ptr<FeedContext> feed_context =
      std::make_shared<FeedContext>(options.trace);
  NodePtr steps;
  ReplicaSplit split;
  // See RunContext.
  uint64_t salt = 0;
  std::vector<Route> routes;
  // What a replica has: the fields, and then the offsets of each flat one.
  ElementSpec tensors;
  std::vector<size_t> flat_fields;
  // Whether any route is listed.
  bool lists_tensors = false;
  // Whether a step has strings, which point into what it was made from.
  bool has_views = false;
  bool slots_grow = false;
  // What a slot takes however slow its steps are, while memory lasts.
  int64_t least_steps_per_slot = 1;
  // By device group. Zeros if the largest step is unknown.
  std::vector<RegionSizes> slot_sizes;
  std::vector<RegionSizes> late_sizes;
  Plan summary;
  // Once it runs, only the feed's thread uses it.
  std::shared_ptr<FileMonitor> files = std::make_shared<FileMonitor>();
  // Null unless it is to run.
  std::shared_ptr<const FeedIdentity> identity;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_PHYSICAL_PLAN_H_

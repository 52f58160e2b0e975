// The way that each field takes to its replica.

#ifndef MIRRORFEED_STRATEGY_PLAN_ROUTES_H_
#define MIRRORFEED_STRATEGY_PLAN_ROUTES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/placement.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/graph/node.h"
#include "sharding/interface/field_placement.h"
#include "strategy/interface/strategy_state.h"
#include "vision/interface/device_decoding.h"

namespace mirrorfeed::internal {

// The parts of a slot.
enum class Region : uint8_t {
  kHost,      // Filled in ordinary memory, and left there.
  kStaged,    // Filled in pinned memory, and copied to the device.
  kGathered,  // Written on the device, by a kernel.
};

struct Route {
  // Whether it is first written whole, in host memory, and put into its final
  // form in a second pass.
  bool is_late() const {
    return is_flat ||
           (region != Region::kGathered && (has_cores || !per_replica.empty()));
  }
  // Whether the slot lists its tensors, whose shapes do not follow from the
  // rows.
  bool is_listed() const { return has_cores || is_late(); }

  // The per-replica functions, for a share of this spec.
  absl::StatusOr<MapChain> BindPerReplica(const FieldSpec& share) const;
  // What a replica's cores have together.
  absl::StatusOr<FieldSpec> Delivered(const FieldSpec& share) const;

  Region region = Region::kHost;
  bool to_device = false;
  bool to_host = false;
  // Its rows differ in size, and arrive as their values and their offsets.
  bool is_flat = false;
  bool has_cores = false;
  std::vector<std::shared_ptr<const FunctionDef>> per_replica;
  OpSharding sharding;
  std::string sharding_source;
  // For kGathered: the source that stays on the device. Without one, its rows
  // are staged, and the kernel only applies `device_ops`.
  std::optional<Recipe> recipe;
  std::vector<OwnedOp> device_ops;
  // Or, in place of both: its rows are jobs, which a DeviceDecoder does.
  std::shared_ptr<const DeviceDecoding> decoding;
  std::string reason;
  // What the rows that fill up a share hold, unless that is zeros.
  std::optional<PaddingValue> padding;
};

// One for each field of `steps`, each with its sharding.
absl::StatusOr<std::vector<Route>> ChooseRoutes(
    const Properties& steps, const FeedOptions& options,
    std::vector<FieldSharding> shardings, const StrategyState& strategy,
    int64_t resident_budget);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_ROUTES_H_

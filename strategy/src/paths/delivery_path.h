#ifndef MIRRORFEED_STRATEGY_PATHS_DELIVERY_PATH_H_
#define MIRRORFEED_STRATEGY_PATHS_DELIVERY_PATH_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "devices/interface/transfer_buffers.h"
#include "mirrorfeed/placement.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/rewrites/device_operator.h"
#include "sharding/interface/replica_split.h"
#include "strategy/src/paths/feed_device.h"
#include "strategy/src/paths/launcher.h"
#include "strategy/src/paths/step_shape.h"

namespace mirrorfeed::internal {

class TwoPassPath;

// What one field of one step takes in a slot, on one core of a replica. The
// ring is sized from it and the packer places it, so the two cannot disagree.
struct ShareLayout {
  struct Range {
    Region region;
    int64_t bytes;
  };

  // Where the fill writes the replica's rows; only on core 0. The packer pads
  // what lies past the real rows.
  std::optional<Range> rows = std::nullopt;
  // Where the launcher writes the tensor. Without it, `rows` are the tensor.
  std::optional<Range> tensor = std::nullopt;
  // With PathTraits::has_tiles: the part of the replica's tensor that is there.
  std::optional<Tile> tile = std::nullopt;
  // What Launcher::Prepare may take, as a sum of AlignedSize.
  int64_t argument_bytes = 0;
};

struct PathTraits {
  // Where the trainer's tensors lie.
  Region region;
  // The slot has a CoreTensor for each of them, since their shapes do not
  // follow from the number of rows.
  bool has_tiles = false;
  // The `rows` of all shares of a device follow one another with no gap.
  bool has_contiguous_rows = false;
  // The shape of the trainer's rows, if it is not that of the step's.
  std::optional<Shape> delivered_row = std::nullopt;
  // Of a source that stays on each device.
  int64_t resident_bytes = 0;
  // Null unless one writes the tensors.
  std::shared_ptr<const DeviceOperator> device_operator = nullptr;
};

// The way that one field takes to its replicas. Immutable.
class DeliveryPath {
 public:
  // By device group, or empty.
  using Launchers = std::vector<std::unique_ptr<Launcher>>;

  DeliveryPath(size_t field, PathTraits traits)
      : field_(field), traits_(std::move(traits)) {}
  virtual ~DeliveryPath() = default;

  size_t field() const { return field_; }
  const PathTraits& traits() const { return traits_; }

  // It is asked once for all steps of one shape.
  virtual ShareLayout LayOut(const StepShape& shape, const Share& share,
                             int core) const = 0;

  // Uploads its constants, and makes its launchers if it has kernels.
  virtual absl::StatusOr<Launchers> Start(
      const Properties& /*steps*/, std::span<FeedDevice> /*devices*/) const {
    return Launchers();
  }

  // Null unless the host finishes the tensors after the fill.
  virtual const TwoPassPath* two_pass() const { return nullptr; }

 protected:
  // Room for `count` rows of the field, as the step has them.
  ShareLayout::Range RowsIn(Region region, const StepShape& shape,
                            int64_t count) const {
    return {region, SaturatingMultiply(count, shape.row->bytes(field_))};
  }

 private:
  const size_t field_;
  const PathTraits traits_;
};

using PathPtr = std::shared_ptr<const DeliveryPath>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_DELIVERY_PATH_H_

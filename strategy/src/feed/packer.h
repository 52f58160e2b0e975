#ifndef MIRRORFEED_STRATEGY_SRC_FEED_PACKER_H_
#define MIRRORFEED_STRATEGY_SRC_FEED_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "strategy/src/feed/blueprint.h"
#include "strategy/src/feed/slot.h"
#include "strategy/src/feed/uplink.h"

namespace mirrorfeed::internal {

// Gives each replica's tensors of each step a place in a slot, and lists the
// writes and launches that put the rows there. It moves no row itself.
class Packer {
 public:
  Packer(const Blueprint& blueprint, std::span<const Uplink> uplinks)
      : blueprint_(blueprint), uplinks_(uplinks) {}

  // For a cleared slot with a new stretch, whose host memory is not in use.
  absl::Status Pack(Slot& slot);

 private:
  // Steps of one shape. If `is_split`, their rows come next in the slot's.
  struct Group {
    const Segment* elements;
    StepShape shape;
    bool is_split;
  };

  void GroupSteps(Slot& slot);
  absl::Status MakeRoom(Slot& slot) const;
  absl::Status PackSplitStep(const StepShape& shape, int64_t first_row,
                             Slot& slot);
  void PackUnsplitStep(const Group& group, int64_t index, Slot& slot) const;
  // Places a replica's tensors, pads them, and returns those that Fill writes.
  FieldPointers Place(const StepShape& shape, int replica, const Share& share,
                      Slot& slot) const;
  absl::Status AddPieces(int replica, const Share& share, int64_t first_row,
                         Slot& slot);
  void AddLaunches(Slot& slot);

  const Blueprint& blueprint_;
  const std::span<const Uplink> uplinks_;
  std::vector<Group> groups_;
  // By lane, then field.
  std::vector<std::vector<GatherPiece>> pieces_;
  LayoutPtr last_element_;
  absl::StatusOr<StepShape> last_shape_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_FEED_PACKER_H_

#ifndef MIRRORFEED_STRATEGY_DELIVERY_PACKER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/delivery/uploader.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Gives each replica's tensors of each step a place in a slot, and lists the
// writes and launches that put the rows there. It moves no row itself.
class Packer {
 public:
  Packer(const PhysicalPlan& plan, std::span<const Uploader> uploaders)
      : plan_(plan), uploaders_(uploaders) {}

  // For a cleared slot with a new range, whose host memory is not in use.
  absl::Status Pack(Slot& slot);

 private:
  // Steps of one shape. If `is_split`, their rows come next in the slot's.
  struct StepRun {
    const Segment* elements;
    StepShape shape;
    bool is_split;
  };

  void FindRuns(Slot& slot);
  absl::Status MakeRoom(Slot& slot) const;
  absl::Status PackSplitStep(const StepShape& shape, int64_t first_row,
                             Slot& slot);
  void PackUnsplitStep(const StepRun& run, int64_t index, Slot& slot);
  // Places a replica's tensors, pads them, and returns those that Fill writes.
  FieldPointers Place(const StepShape& shape, int replica, const Share& share,
                      std::optional<int64_t> first_row, Slot& slot);

  // Each field that the device converts has its rows in one run for each device
  // group.
  void SetAsideStagedRows(Slot& slot);
  absl::StatusOr<RowOrder> SourceRows(size_t group, const Share& share,
                                      int64_t first_row, Slot& slot) const;
  absl::Status AddResidentPieces(const StepShape& shape, int replica_core,
                                 const Share& share, int64_t first_row,
                                 Slot& slot);
  void AddLaunches(Slot& slot);

  // What one run of the gather kernel does.
  struct Launch {
    std::vector<GatherPiece> pieces;
    Address staged_rows;
    int64_t staged_count = 0;
  };
  Launch& LaunchOf(size_t group, int core, size_t field) {
    return launches_[(group * plan_.strategy->cores + core) *
                         plan_.routes.size() +
                     field];
  }

  const PhysicalPlan& plan_;
  const std::span<const Uploader> uploaders_;
  std::vector<StepRun> runs_;
  std::vector<Launch> launches_;
  LayoutPtr last_element_;
  absl::StatusOr<StepShape> last_shape_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_PACKER_H_

#ifndef MIRRORFEED_STRATEGY_DELIVERY_PACKER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/delivery/uploader.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Gives each replica's tensors of each step a place in a slot, as their paths
// lay them out, and lists the work for the fill, the second pass and the
// launchers. It moves no row itself.
class Packer {
 public:
  Packer(const PhysicalPlan& plan, std::span<const Uploader> uploaders);

  // For a cleared slot with a new range, whose host memory is not in use.
  absl::Status Pack(Slot& slot);

 private:
  // Steps of one shape. If `is_split`, their rows come next in the slot's.
  struct StepRun {
    const Segment* elements;
    size_t layout;
    bool is_split;
  };

  // What placing needs to know of a field's path.
  struct Field {
    bool has_contiguous_rows;
    bool has_launcher;
    bool has_second_pass;
  };

  void FindRuns(Slot& slot);
  // Makes the last of `layouts_` in use that of such elements.
  absl::Status LayOut(const Table& elements);
  absl::Status MakeRoom(Slot& slot) const;
  void TakeContiguousRows(size_t field, Slot& slot);

  // Whether each field of such steps can be written as one array for a whole
  // run.
  bool IsDense(const StepLayout& layout) const;
  std::byte* PlaceDenseField(const StepLayout& layout, int64_t steps,
                             size_t field, std::span<Address> addresses,
                             Slot& slot) const;
  void PackDenseRun(const StepRun& run, int64_t first_row, Slot& slot);
  void PackStep(const StepRun& run, int64_t index, int64_t first_row,
                Slot& slot);
  void PackSplitStep(const StepLayout& layout, int64_t first_row, Slot& slot);
  void PackUnsplitStep(const StepRun& run, int64_t index, Slot& slot);
  // Places a replica's fields, and sets `out_` to where the fill writes them.
  void Place(const StepLayout& layout, int replica,
             std::optional<int64_t> first_row, Slot& slot);
  Address TakeRows(size_t group, size_t field, const ShareLayout::Range& range,
                   Slot& slot);

  const PhysicalPlan& plan_;
  const StrategyState& strategy_;
  std::vector<Field> fields_;
  // The step that is being packed.
  int64_t step_ = 0;
  // By replica: where its device, and so its pinned memory, lies.
  std::vector<int> numa_nodes_;

  // The rest keep their memory from one slot to the next.
  std::vector<StepRun> runs_;
  std::vector<StepLayout> layouts_;
  size_t layouts_in_use_ = 0;
  // What the last of those is for.
  LayoutPtr last_element_;
  // By device group, then field: where the next contiguous rows go.
  std::vector<Address> next_rows_;
  FieldPointers out_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_PACKER_H_

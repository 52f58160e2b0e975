#include "runtime/src/tables/merged_table.h"

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/src/tables/rearranged_table.h"

namespace mirrorfeed::internal {
namespace {

Block JoinedParts(const Merge& merge) {
  Block all;
  for (const Segment& part : merge.parts) all.Append(part);
  return all;
}

class MergedTable final : public RearrangedTable {
 public:
  explicit MergedTable(Merge merge)
      : RearrangedTable(JoinedParts(merge)), merge_(std::move(merge)) {
    for (int64_t start = 0; const Segment& part : merge_.parts)
      starts_.push_back(std::exchange(start, start + part.size()));
  }

 private:
  void FindPositions(std::span<int64_t> rows) const override {
    const uint8_t* const choices = merge_.choices.data();
    for (int64_t& row : rows) {
      const int64_t stride = row / Merge::kStride;
      const uint8_t choice = choices[row];
      uint8_t within_stride = 0;
      for (int64_t earlier = stride * Merge::kStride; earlier < row; ++earlier)
        within_stride += choices[earlier] == choice ? 1 : 0;
      row = starts_[choice] +
            merge_.counts_before[stride * starts_.size() + choice] +
            within_stride;
    }
  }

  const Merge merge_;
  std::vector<int64_t> starts_;  // By part.
};

}  // namespace

TablePtr MakeMergedTable(Merge merge) {
  return std::make_shared<MergedTable>(std::move(merge));
}

}  // namespace mirrorfeed::internal

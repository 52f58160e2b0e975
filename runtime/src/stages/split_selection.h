// Which numbers belong to which part of a split. Users rely on the parts being
// the same in every release, so nothing here may change its results.

#ifndef MIRRORFEED_RUNTIME_STAGES_SPLIT_SELECTION_H_
#define MIRRORFEED_RUNTIME_STAGES_SPLIT_SELECTION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/src/tables/selection.h"

namespace mirrorfeed::internal {

// The weights are made whole numbers, whose sum is the period. The numbers of
// each period go to the parts by one evenly mixed pattern, which is rotated by
// a hash of the period's number. So the shares are exact in each whole period,
// and a number's part does not depend on how many numbers there are.
class SplitSelection final : public Selection {
 public:
  static absl::StatusOr<std::shared_ptr<const SplitSelection>> Make(
      const std::map<std::string, double>& parts, const std::string& take);

  bool Contains(uint64_t number) const;

  int64_t CountBefore(int64_t position) const override;
  int64_t At(int64_t index) const override;

 private:
  int64_t period() const { return std::ssize(counts_) - 1; }
  int64_t Rotation(uint64_t period_number) const;

  // The part's places in the pattern, in order.
  std::vector<int32_t> places_;
  // How many of those are less than 0, 1, …, the period.
  std::vector<int32_t> counts_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_SPLIT_SELECTION_H_

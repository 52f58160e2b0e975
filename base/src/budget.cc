#include "base/interface/budget.h"

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"

namespace mirrorfeed::internal {

absl::Status Budget::TooSmall(int64_t needed) const {
  return absl::ResourceExhaustedError(
      Concat(name_, " is ", FormatBytes(limit_), ", but at least ",
             FormatBytes(needed), " (", needed, " bytes) are needed"));
}

absl::StatusOr<Charge> Charge::Take(const BudgetPtr& budget, int64_t bytes) {
  Charge charge;
  if (budget == nullptr) return charge;
  int64_t used = budget->used_;
  do {
    if (bytes > budget->limit_ - used)
      return budget->TooSmall(SaturatingAdd(used, bytes));
  } while (!budget->used_.compare_exchange_weak(used, used + bytes));
  charge.budget_ = budget;
  charge.bytes_ = bytes;
  return charge;
}

}  // namespace mirrorfeed::internal

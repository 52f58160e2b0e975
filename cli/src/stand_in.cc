#include "cli/src/stand_in.h"

#include <thread>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {

absl::StatusOr<StandIn> StandIn::Create(const MirroredStrategy& strategy,
                                        const Flags& flags) {
  StandIn model(strategy, flags.step_time);
  if (flags.all_reduce_bytes == 0) return model;
  MF_ASSIGN_OR_RETURN(
      model.gradients_,
      strategy.Allocate(
          DType::kFloat32,
          {internal::CeilDivide(flags.all_reduce_bytes, sizeof(float))}));
  // The first one connects the devices, which should not be timed.
  MF_RETURN_IF_ERROR(model.Step());
  return model;
}

absl::Status StandIn::Step() const {
  std::this_thread::sleep_for(time_);
  if (!gradients_) return absl::OkStatus();
  MF_RETURN_IF_ERROR(strategy_.AllReduce(Reduction::kSum, {*gradients_}));
  // The next step would need the result.
  return strategy_.Synchronize();
}

}  // namespace mirrorfeed::cli

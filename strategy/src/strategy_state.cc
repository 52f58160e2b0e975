#include "strategy/src/strategy_state.h"

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::Status StrategyState::Synchronize() const {
  MF_RETURN_IF_ERROR(abort_signal.process().Check());
  absl::Status status;
  for (const ReplicaCore& replica_core : replica_cores)
    status.Update(replica_core.stream->Synchronize());
  // An aborted collective lets its stream go on as if all were well.
  return abort_signal.status().ok() ? status : abort_signal.status();
}

}  // namespace mirrorfeed::internal

#include "strategy/interface/strategy_state.h"

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::Status Mirror::Synchronize() const {
  MF_RETURN_IF_ERROR(alarm.process().Check());
  absl::Status status;
  for (const Member& member : members)
    status.Update(member.stream->Synchronize());
  // An aborted collective lets its stream go on as if all were well.
  return alarm.status().ok() ? status : alarm.status();
}

}  // namespace mirrorfeed::internal

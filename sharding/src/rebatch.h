// Stages that make batches of some of a batch's rows.

#ifndef MIRRORFEED_SHARDING_REBATCH_H_
#define MIRRORFEED_SHARDING_REBATCH_H_

#include <cstdint>

#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// Cuts each batch into `parts` even ones, of which some may be empty.
StagePtr MakeRebatchStage(int64_t parts);

// Keeps the rows that go to one worker's `replicas`.
StagePtr MakeOwnRowsStage(int64_t workers, int64_t index, int64_t replicas);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_REBATCH_H_

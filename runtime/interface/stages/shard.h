#ifndef MIRRORFEED_RUNTIME_STAGES_SHARD_H_
#define MIRRORFEED_RUNTIME_STAGES_SHARD_H_

#include <cstdint>

#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// A shard after which the data is one worker's.
StagePtr MakeWorkerShard(int64_t workers, int64_t index);

// The stage of Dataset::Skip.
StagePtr MakeSkipStage(int64_t count);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_SHARD_H_

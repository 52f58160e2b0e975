#ifndef MIRRORFEED_RUNTIME_SRC_GRAPH_MATERIALIZE_H_
#define MIRRORFEED_RUNTIME_SRC_GRAPH_MATERIALIZE_H_

#include "absl/status/status.h"
#include "runtime/src/executor/fill.h"
#include "runtime/src/graph/cursor.h"
#include "runtime/src/tables/block.h"

namespace mirrorfeed::internal {

// Evaluates elements now, for a stage that needs their bytes, and appends them
// to `out` as runs of aligned memory. Those that fail become FailedElements.
absl::Status Materialize(const Segment& elements, const Workload& workload,
                         const RunContext& context, Block& out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_GRAPH_MATERIALIZE_H_

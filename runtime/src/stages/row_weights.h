// Finds the weights of WeightedSample's input.

#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_ROW_WEIGHTS_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_ROW_WEIGHTS_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/node.h"
#include "runtime/src/stages/weighted_draws.h"

namespace mirrorfeed::internal {

// Whether the options name one field that can give weights, and it has the same
// values at the same positions in every pass and on every worker. It reads
// nothing.
absl::Status CheckWeightField(const Node& input,
                              const WeightedSampleOptions& options);

// Reads that field, and no other, of an input that has random access and has
// passed the check. It is an error if they are too few for the draws.
absl::StatusOr<WeightsPtr> ReadWeights(const NodePtr& input,
                                       const WeightedSampleOptions& options);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_ROW_WEIGHTS_H_

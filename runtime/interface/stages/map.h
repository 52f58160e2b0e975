#ifndef MIRRORFEED_RUNTIME_STAGES_MAP_H_
#define MIRRORFEED_RUNTIME_STAGES_MAP_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// One function of a map.
struct MapStep {
  // For a random function, `input` is given its key first.
  absl::StatusOr<MapChain> Bind(ElementSpec input) const;

  std::shared_ptr<const FunctionDef> function;
  MapOptions options = {};
  bool is_vectorized = false;
  // The label of its original stage, if it has been fused with others.
  std::string label = {};
};

// Several must all be pure, and none random.
StagePtr MakeMapStage(std::vector<MapStep> steps);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_MAP_H_

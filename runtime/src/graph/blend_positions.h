#ifndef MIRRORFEED_RUNTIME_GRAPH_BLEND_POSITIONS_H_
#define MIRRORFEED_RUNTIME_GRAPH_BLEND_POSITIONS_H_

#include <cstdint>
#include <map>

#include "runtime/interface/graph/stage.h"

namespace mirrorfeed::internal {

// How many elements each blend has given, outside inner pipelines. Its cursors
// register in RunContext::Shared, and a restore that changes weights reads it.
struct BlendPositions {
  std::map<const Stage*, const int64_t*> by_stage;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_BLEND_POSITIONS_H_

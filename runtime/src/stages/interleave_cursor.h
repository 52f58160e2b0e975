#ifndef MIRRORFEED_RUNTIME_STAGES_INTERLEAVE_CURSOR_H_
#define MIRRORFEED_RUNTIME_STAGES_INTERLEAVE_CURSOR_H_

#include <cstdint>
#include <memory>

#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

struct Interleaving {
  InnerPipeline make;
  int64_t cycle_length;
  int64_t block_length;
  uint64_t seed;  // For inner stages that have none.
};

// `interleaving` outlives the cursor.
std::unique_ptr<Cursor> MakeInterleaveCursor(const Node& node,
                                             RunContext& context,
                                             const Interleaving& interleaving);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_INTERLEAVE_CURSOR_H_

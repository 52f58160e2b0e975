#ifndef MIRRORFEED_RUNTIME_STAGES_SAMPLE_CURSOR_H_
#define MIRRORFEED_RUNTIME_STAGES_SAMPLE_CURSOR_H_

#include <memory>
#include <vector>

#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/seed.h"

namespace mirrorfeed::internal {

struct Sampling {
  std::vector<double> weights;
  Shuffling shuffling;
  bool stops_on_empty;
};

// `sampling` outlives it.
std::unique_ptr<Cursor> MakeSampleCursor(const Node& node, RunContext& context,
                                         const Sampling& sampling);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_SAMPLE_CURSOR_H_

#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_CURSOR_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_CURSOR_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// The weights, by the number of elements after which they apply. It has an
// entry for 0.
using WeightSchedule = std::map<int64_t, std::vector<double>>;

// What a blend does, from the start of the run.
struct Blending {
  WeightSchedule schedule;
  OnExhausted on_exhausted = OnExhausted::kError;
  // Before this many elements it was kError. The schedule has an entry there.
  int64_t on_exhausted_after = 0;
};

std::unique_ptr<Cursor> MakeBlendCursor(const Node& node, RunContext& context,
                                        const Blending& blending);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_CURSOR_H_

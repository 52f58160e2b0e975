#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_CURSOR_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_CURSOR_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// After so many elements, these are the weights. It has an entry for 0.
using WeightSchedule = std::map<int64_t, std::vector<double>>;

// With `continues`, an input that has ended loses its weight. Otherwise it is
// an error.
std::unique_ptr<Cursor> MakeBlendCursor(const Node& node, RunContext& context,
                                        WeightSchedule schedule,
                                        bool continues);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_BLEND_CURSOR_H_

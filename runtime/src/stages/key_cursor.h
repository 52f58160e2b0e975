#ifndef MIRRORFEED_RUNTIME_STAGES_KEY_CURSOR_H_
#define MIRRORFEED_RUNTIME_STAGES_KEY_CURSOR_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// The input of a random map, with each element's keys as the fields from
// `place` on: the map's own, or those of the stages with these ordinals. It
// saves what those stages would have.
std::unique_ptr<Cursor> MakeKeyCursor(const Node& map, RunContext& context,
                                      size_t place, std::vector<int> ordinals);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_KEY_CURSOR_H_

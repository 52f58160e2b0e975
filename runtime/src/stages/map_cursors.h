#ifndef MIRRORFEED_RUNTIME_STAGES_MAP_CURSORS_H_
#define MIRRORFEED_RUNTIME_STAGES_MAP_CURSORS_H_

#include <memory>
#include <span>

#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {

// The two ways to run a map: later, if its functions are pure, or at once.
// `steps` outlive the cursor.
std::unique_ptr<Cursor> MakeMapCursor(const Node& node, RunContext& context,
                                      std::span<const MapStep> steps);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_MAP_CURSORS_H_

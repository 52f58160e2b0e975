// The two ways to run a map: later, if its function is pure, or at once.

#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_MAP_CURSORS_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_MAP_CURSORS_H_

#include <memory>
#include <optional>
#include <string>

#include "runtime/src/functions/function_def.h"
#include "runtime/src/graph/cursor.h"

namespace mirrorfeed::internal {

// `function` and `field` outlive the cursor.
std::unique_ptr<Cursor> MakeMapCursor(const Node& node, RunContext& context,
                                      const FunctionDef& function,
                                      const std::optional<std::string>& field);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_MAP_CURSORS_H_

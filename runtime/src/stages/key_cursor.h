#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_KEY_CURSOR_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_KEY_CURSOR_H_

#include <cstddef>
#include <memory>

#include "runtime/src/graph/cursor.h"

namespace mirrorfeed::internal {

// The input of a random map, with each element's key as the field at `place`.
std::unique_ptr<Cursor> MakeKeyCursor(const Node& map, RunContext& context,
                                      size_t place);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_KEY_CURSOR_H_

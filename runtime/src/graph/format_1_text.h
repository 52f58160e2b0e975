// Saved states of format 1 name a stage by a line of text.

#ifndef MIRRORFEED_RUNTIME_GRAPH_FORMAT_1_TEXT_H_
#define MIRRORFEED_RUNTIME_GRAPH_FORMAT_1_TEXT_H_

#include <string>
#include <string_view>

#include "runtime/interface/graph/stage_id.h"

namespace mirrorfeed::internal {

// That line, such as "Batch(8, drop_remainder)".
std::string Format1Text(const StageId& stage);

// The kind of the stage with that text, and its batch size if it has one.
StageId Format1Stage(std::string_view text);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_FORMAT_1_TEXT_H_

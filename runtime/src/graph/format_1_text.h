// Saved states of format 1 name a stage by a line of text.

#ifndef MIRRORFEED_RUNTIME_GRAPH_FORMAT_1_TEXT_H_
#define MIRRORFEED_RUNTIME_GRAPH_FORMAT_1_TEXT_H_

#include <string>

#include "runtime/interface/graph/stage_id.h"

namespace mirrorfeed::internal {

// That line, such as "Batch(8, drop_remainder)".
std::string Format1Text(const StageId& stage);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_FORMAT_1_TEXT_H_
